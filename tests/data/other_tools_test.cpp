// Files as FSL, SPM, greedy, Slicer, Plastimatch and elastix write them.
#include <fmt/core.h>

#include <cstring>

#include "data/geometry/grid.h"
#include "data/io/input_set.h"
#include "data/io/points_file.h"
#include "data/io/volume_file.h"
#include "data/transform/files/transform_file.h"
#include "tests/data/volumes.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using test::fails_with;

class OtherTools : public testing::Test {
 protected:
  fs::path text_file(const std::string& name, const std::string& text) const {
    test::write_file(folder / name, text);
    return folder / name;
  }

  /// Overwrites a field of a NIfTI-1 header.
  template <class Field>
  static void patch(const fs::path& file, std::size_t offset, const Field& field) {
    std::string bytes = test::read_file(file);
    std::memcpy(&bytes[offset], &field, sizeof field);
    test::write_file(file, bytes);
  }

  void expect_map(const Transform& found, const Affine& truth) const {
    for (const Vec3& voxel : {Vec3{0, 0, 0}, Vec3{8, 1, 4}, Vec3{2, 6, 3}}) {
      const Vec3 at = grid.voxel_to_lps(voxel);
      EXPECT_LT(length(found(at) - truth(at)), 1e-3);
    }
  }

  Points points_in(const std::string& name, const std::string& text) const {
    return read_points(text_file(name, text), PointSpace::lps, grid).points_lps;
  }

  test::TemporaryFolder folder;
  test::CapturedLog log;
  const Grid grid = test::oblique_grid({9, 7, 5});
};

TEST_F(OtherTools, FromIsOnlyForFilesThatDoNotSayWhoseTheyAre) {
  write_transform(folder / "warp.nii", Transform(Affine::translation({1, 2, 3})), grid);
  const fs::path matrix = text_file("affine.mat", "1 0 0 10\n0 1 0 20\n0 0 1 30\n0 0 0 1\n");
  expect_map(read_transforms({folder / "warp.nii", matrix}, Convention::niftyreg).transform,
             Affine::translation({-9, -18, 33}));
  EXPECT_TRUE(fails_with([&] { read_transforms({folder / "warp.nii"}, Convention::niftyreg); },
                         {"leave out --from"}));
}

TEST_F(OtherTools, AFieldOfFslsIsRelativeIfMarkedAndOtherwiseAsItsSpreadOrTheUserSays) {
  const auto there_and_back = [&](const Matrix3& linear, Convention to, Convention from) {
    const Affine map = Affine::about(grid.centre_lps(), linear);
    write_transform(folder / "warp.nii", Transform(map), to, {grid, grid});
    expect_map(read_transforms({folder / "warp.nii"}, from, {grid, grid}).transform, map);
  };
  there_and_back(Matrix3::diagonal(Vec3::all(1.7)), Convention::fsl, Convention::fsl);
  there_and_back(Matrix3::diagonal(Vec3::all(0.65)), Convention::fsl_absolute, Convention::fsl);
  there_and_back(Matrix3::rotation({1, 0, 0}, 0.7), Convention::fsl_absolute, Convention::fsl);
  there_and_back(Matrix3::rotation({1, 1, 0}, 3), Convention::fsl_absolute,
                 Convention::fsl_absolute);
}

TEST_F(OtherTools, FslMeasuresByPixdim) {
  const Grid plain{{9, 7, 5}, {Matrix3::diagonal({2, -2, 2}), {}}};
  write_image(folder / "scan.nii", Image::filled(plain));
  patch(folder / "scan.nii", 80, std::array{1.0F, 1.0F, 1.0F});
  const Grid odd = read_image(folder / "scan.nii").grid;
  // By pixdim, FSL's 4 mm are two voxels of the reference and four of this scan.
  const Transform same =
      read_transforms({text_file("id.mat", "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n")},
                      Convention::fsl, {plain, odd})
          .transform;
  expect_map(same, {Matrix3::diagonal(Vec3::all(2)), {}});
  write_transform(folder / "warp.nii", Transform(), Convention::fsl, {odd, plain});
  EXPECT_LT(length(read_transforms({folder / "warp.nii"}, {}, {odd, plain}).transform({4, -6, 2}) -
                   Vec3{4, -6, 2}),
            1e-4);
}

TEST_F(OtherTools, SpmsDeformationsArePositionsInRas) {
  const Affine map = Affine::translation({1, 2, 3});
  write_volume(folder / "y.nii", test::field_of(grid, [&](Vec3 at) { return kRasToLps(map(at)); }),
               VolumeKind::vectors);
  patch(folder / "y.nii", 328, "Mapping");
  expect_map(read_transform(folder / "y.nii"), map);
}

TEST_F(OtherTools, ALongCompositeIsOneMap) {
  std::string text = "#Insight Transform File V1.0\nTransform: CompositeTransform_double_3_3\n";
  for (int n = 0; n < 2000; ++n)
    text += "Transform: TranslationTransform_double_3_3\nParameters: 0.5 0 -1\nFixedParameters:\n";
  expect_map(read_transform(text_file("long.tfm", text)), Affine::translation({1000, 0, -2000}));
}

TEST_F(OtherTools, AResultKeepsTheWorldOfItsGridAndTheTimingOfItsSeries) {
  Image series = test::noise_volume(grid, 3);
  series.grid.world = World::mni;
  series.timing = {2.5, 0, Timing::Unit::seconds};
  for (const char* name : {"s.nii", "s.nrrd", "s.mha"}) {
    write_image(folder / name, series);
    const Image back = read_volume(folder / name);
    EXPECT_EQ(back.timing.step, 2.5) << name;
    EXPECT_TRUE(test::same_volume(back, series)) << name;
  }
  write_transform(folder / "field.nii", Transform(), read_volume(folder / "s.nii").grid);
  EXPECT_EQ(test::read_file(folder / "field.nii").substr(252, 4), std::string("\4\0\4\0", 4));
}

TEST_F(OtherTools, PointsAreInTheSpaceThatTheirFormatImplies) {
  EXPECT_EQ(
      points_in("p.fcsv", "# Fiducial List file p\n# columns = label,x,y,z,sel,vis\np,1,2,3,1,1\n"),
      (Points{{-1, -2, 3}}));
  EXPECT_EQ(points_in("p.txt", "2\n1 2 3\n4 5 2\n"),
            (Points{grid.voxel_to_lps({1, 2, 3}), grid.voxel_to_lps({4, 5, 2})}));
  EXPECT_TRUE(
      fails_with([&] { points_in("p.txt", "point\n3\n1 2 3\n4 5 2\n"); }, {"3 points", "has 2"}));
  EXPECT_EQ(
      points_in("p.mrk.json", R"({"markups": [{"coordinateUnits": ["um", "UCUM", "micrometer"],
                                       "controlPoints": [{"position": [1000, 2000, 4000]}]}]})"),
      (Points{{1, 2, 4}}));
}

TEST_F(OtherTools, PointsThatSlicerNeverPlacedAreRefused) {
  const std::map<std::string, std::string> files{
      {"p.fcsv",
       "# CoordinateSystem = LPS\n# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,"
       "associatedNodeID\n1,1,2,3,0,0,0,1,1,1,0,a,,,2,0\n2,0,0,0,0,0,0,1,1,1,0,b,,,3,0\n"},
      {"p.csv", "label,l,p,s,defined\na,1,2,3,1\nb,0,0,0,0\n"},
      {"p.mrk.json", R"({"markups": [{"controlPoints": [{"position": [1, 2, 3]},
                        {"position": [0, 0, 0], "positionStatus": "missing"}]}]})"}};
  for (const auto& file : files)
    EXPECT_TRUE(
        fails_with([&] { points_in(file.first, file.second); }, {"point 2", "never placed"}));
}

TEST_F(OtherTools, DeeplyNestedMarkupsAreRefused) {
  const std::string nest = std::string(300'000, '[') + std::string(300'000, ']');
  for (const char* key : {"coordinateUnits", "coordinateSystem", "controlPoints"}) {
    EXPECT_TRUE(fails_with(
        [&] {
          points_in("p.mrk.json", fmt::format(R"({{"markups": [{{"{}": {}}}]}})", key, nest));
        },
        {"damaged"}));
  }
}

TEST_F(OtherTools, PointsAreWrittenAsTheirNameSays) {
  const PointTable table{.points_lps = {{1, 2, 3}, {-4, 5.5, 6}}, .names = {"apex", "base, left"}};
  for (const char* name : {"p.fcsv", "p.mrk.json"}) {
    write_points(folder / name, table, PointSpace::ras, grid);
    const PointTable back = read_points(folder / name, PointSpace::voxel1, {});
    EXPECT_EQ(back.points_lps, table.points_lps);
    EXPECT_EQ(back.names, table.names);
  }
  EXPECT_TRUE(
      fails_with([&] { write_points(folder / "p.vtk", table, PointSpace::lps, grid); }, {".csv"}));
}

TEST_F(OtherTools, AHeaderStandsForItsDataFilesToo) {
  const Paths data{text_file("s1.raw", "1"), text_file("s2.raw", "2")};
  for (const fs::path& header :
       {text_file("a.mhd", "NDims = 3\nElementDataFile = s%d.raw 1 2 1\n"),
        text_file("b.mhd", "NDims = 3\nElementDataFile = LIST\ns1.raw\ns2.raw\n"),
        text_file("c.nhdr", "NRRD0004\ndata file: LIST\ns1.raw\ns2.raw\n")})
    EXPECT_EQ(files_behind(header), (Paths{data[0], data[1], header}));
  const Paths pair{text_file("d.hdr", "1"), text_file("d.IMG", "2")};
  EXPECT_EQ(files_behind(pair[0]), pair);
}

}  // namespace
}  // namespace voxwarp
