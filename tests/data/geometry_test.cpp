#include <numbers>
#include <random>

#include "data/geometry/grid.h"
#include "tests/data/volumes.h"
#include "voxwarp/transform.h"

namespace voxwarp {
namespace {

std::vector<Orientation> all_orientations() {
  std::vector<Orientation> all;
  for (const char i : std::string("LRPASI")) {
    for (const char j : std::string("LRPASI")) {
      for (const char k : std::string("LRPASI")) {
        if (const auto parsed = parse_orientation(std::string{i, j, k})) all.push_back(*parsed);
      }
    }
  }
  return all;
}

TEST(Geometry, OrientationsAreNamedAsNibabelNamesThem) {
  EXPECT_EQ(to_string(orientation_of({Extent::cube(2), {}})), "LPS");
  EXPECT_EQ(to_string(orientation_of({Extent::cube(2), kRasToLps})), "RAS");
  const Matrix3 coronal{{{{2, 0, 0}, {0, 0, -1}, {0, -3, 0}}}};
  EXPECT_EQ(to_string(Grid{{4, 5, 6}, {coronal, {}}}), "4x5x6 voxels of 2 x 1 x 3 mm, LIA");
  EXPECT_EQ(parse_orientation("ras"), parse_orientation("RAS"));
  EXPECT_FALSE(parse_orientation("RA"));
  EXPECT_FALSE(parse_orientation("RAX"));
  EXPECT_EQ(all_orientations().size(), 48U);
}

TEST(Geometry, ReorientingKeepsEveryVoxelWhereItIs) {
  const Image volume = test::noise_volume(test::oblique_grid({5, 6, 7}));
  for (const Orientation& orientation : all_orientations()) {
    const Grid grid = reoriented(volume.grid, orientation);
    EXPECT_EQ(orientation_of(grid), orientation);
    const Image there = resample(volume, {}, grid);
    EXPECT_TRUE(test::same_volume(resample(there, {}, volume.grid), volume, 1e-5));
  }
}

TEST(Geometry, TheOrderOfStoredAxesDoesNotMatterEvenAt45Degrees) {
  std::minstd_rand random(2);
  std::uniform_real_distribution<double> any(-3, 3);
  for (int trial = 0; trial < 20; ++trial) {
    const Matrix3 turn =
        trial == 0 ? Matrix3::rotation({0, 0, 1}, std::numbers::pi / 4)
                   : Matrix3::rotation({any(random), any(random), any(random)}, any(random));
    const Grid grid{{5, 6, 7}, {turn * Matrix3::diagonal({1, 2, 3}), {4, 5, 6}}};
    for (const Orientation& stored : all_orientations()) {
      ASSERT_TRUE(same_grid(reoriented(reoriented(grid, stored), {}), reoriented(grid, {})));
    }
  }
}

TEST(Geometry, AShearedGridIsStraightenedEvenly) {
  const double angle = 15 * std::numbers::pi / 180;
  const Grid sheared{{9, 8, 7},
                     {{{{{2, 0, 0}, {std::sin(angle), std::cos(angle), 0}, {0, 0, -3}}}}, {}}};
  const Grid straight = nearest_orthogonal(sheared);
  EXPECT_FALSE(is_orthogonal(sheared));
  EXPECT_TRUE(is_orthogonal(straight));
  EXPECT_LT(length(straight.spacing_mm() - Vec3{2, 1, 3}), 1e-12);
  EXPECT_LT(length(straight.centre_lps() - sheared.centre_lps()), 1e-12);
  EXPECT_NEAR(straight.voxel_to_lps.linear.columns[0].y, -2 * std::sin(angle / 2), 1e-12);
  EXPECT_NEAR(straight.voxel_to_lps.linear.columns[2].z, -3, 1e-12);
  const Grid oblique = test::oblique_grid({3, 4, 5});
  EXPECT_EQ(nearest_orthogonal(oblique).voxel_to_lps, oblique.voxel_to_lps);
}

TEST(Geometry, ResizingKeepsTheOuterCorners) {
  const Grid grid = test::oblique_grid({5, 6, 7});
  const Grid other = resized(grid, {10, 4, 1});
  const Vec3 half = Vec3::all(0.5);
  EXPECT_LT(length(other.voxel_to_lps(-1 * half) - grid.voxel_to_lps(-1 * half)), 1e-12);
  EXPECT_LT(length(other.voxel_to_lps(Vec3::of(other.extent) - half) -
                   grid.voxel_to_lps(Vec3::of(grid.extent) - half)),
            1e-12);
  EXPECT_FALSE(
      same_grid(grid, {grid.extent, Affine::translation({0.01, 0, 0}) * grid.voxel_to_lps}));
}

}  // namespace
}  // namespace voxwarp
