#include "engine/optimisation/large_scans.h"

#include "data/io/volume_file.h"
#include "tests/engine/phantoms.h"
#include "tests/support/process.h"

namespace voxwarp::test {
namespace {

Grid huge_grid() {
  Grid grid{{641, 502, 101},
            {Matrix3::rotation({1, 2, 3}, 0.3) * Matrix3::diagonal({0.1, 0.13, 0.6}), {}}};
  grid.voxel_to_lps.offset = -1 * grid.centre_lps();
  return grid;
}

TEST(PeakMemoryOfHugeScans, IsSavedByMeansOfBlocksThatLieWhereTheirVoxelsDo) {
  const auto slope = [](const Vec3& at) { return dot(at, {1, -2, 3}); };
  Scan scan{"", drawn(huge_grid(), slope)};
  scan.image.at(0, 0, 0) = -3024;
  const Image small = reduced_if_huge(scan, scan).value().image;
  EXPECT_EQ(small.extent(), (Extent{213, 167, 101}));
  EXPECT_EQ(small.values[0], -3024);
  const Image expected = drawn(small.grid, slope);
  for (std::size_t n = 1; n < small.values.size(); n += 101)
    ASSERT_NEAR(small.values[n], expected.values[n], 1e-3);
  EXPECT_FALSE(reduced_if_huge({"", small}, scan));
  const Scan region{"", Image::filled({{30, 30, 30}, scan.image.grid.voxel_to_lps})};
  EXPECT_FALSE(reduced_if_huge(scan, region)) << "it needs all the detail";
}

TEST(PeakMemoryOfHugeScans, IsTheScansAndAWorkingSet) {
  const TemporaryFolder folder;
  const Grid grid = huge_grid();
  const Affine truth{Matrix3::rotation({0, 1, 1}, 0.05), {1, -0.5, 0.7}};
  write_volume(folder / "f.nii", drawn(grid, ball, truth));
  write_volume(folder / "m.nii", drawn(oblique({35, 33, 29}), ball));
  const ProcessResult result = run({"voxwarp", "register", "--fixed", "f.nii", "--moving", "m.nii",
                                    "--stages", "rigid", "--gpu", "", "--out", "out"},
                                   {folder.path()});
  ASSERT_TRUE(exits_with(result, 0));
  // The field alone takes 390 MB.
  EXPECT_LT(result.peak_mb, 600);
  EXPECT_LT(error_mm(read_transform(folder / "out/affine.tfm"), truth, oblique({21, 21, 21})), 0.1);
  const Image warped = read_volume(folder / "out/warped_image.nii.gz");
  EXPECT_NEAR(warped.at(320, 250, 50), ball(truth(grid.voxel_to_lps({320, 250, 50}))), 0.3);
}

TEST(PeakMemoryOfHugeScans, IsRefusedAtOnceIfItCannotBeHad) {
  const TemporaryFolder folder;
  write_volume(folder / "a.nii", drawn(oblique({35, 33, 29}), ball));
  const std::string command = "ulimit -v 2000000; exec " + (program_folder() / "voxwarp").string() +
                              " register --fixed a.nii --moving a.nii --gpu '' --num_workers 1 "
                              "--out out --set register.spacing=0.2";
  EXPECT_TRUE(exits_with(run({"sh", "-c", command}, {folder.path()}), 2,
                         {"needs about 6.", "may use 2.05 GB", "register.spacing"}));
}

}  // namespace
}  // namespace voxwarp::test
