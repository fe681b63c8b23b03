#include "data/transform/files/transform_file.h"

#include <numbers>

#include "data/io/volume_file.h"
#include "tests/data/volumes.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

class TransformFiles : public testing::Test {
 protected:
  Transform from_text(const std::string& text, std::optional<Convention> from = {},
                      const PairGrids& grids = {}) const {
    write_file(folder / "t.txt", text);
    return read_transforms({folder / "t.txt"}, from, grids).transform;
  }

  static void expect_takes(const Transform& transform, const Vec3& from, const Vec3& to) {
    EXPECT_LT(length(transform(from) - to), 1e-9);
  }

  const TemporaryFolder folder;
};

// The expected points below are worked out by hand from each program's own definition.

TEST_F(TransformFiles, ItksCompositeAppliesItsLastTransformFirst) {
  const Transform read = from_text(
      "#Insight Transform File V1.0\r\n#Transform 0\r\nTransform: CompositeTransform_double_3_3\r\n"
      "Transform: TranslationTransform_double_3_3\nParameters: 10 0 0\nFixedParameters:\n"
      "Transform: Euler3DTransform_float_3_3\nParameters: 0 0 1.5707963267948966 0 0 5\n"
      "FixedParameters: 1 1 0 0\n");
  expect_takes(read, {2, 1, 0}, {11, 2, 5});
}

TEST_F(TransformFiles, NiftyRegLeadsFromFixedToMovingRasAndAnLtaTheOtherWay) {
  const std::string matrix = "2 0 0 1\n0 1 0 2\n0 0 1 3\n0 0 0 1\n";
  expect_takes(from_text(matrix, Convention::niftyreg), {1, 1, 1}, {1, -1, 4});
  expect_takes(from_text("# made by a tool\ntype = 1 # RAS\nnxforms = 1\n1 4 4\n" + matrix),
               {1, -1, 4}, {1, 1, 1});
  const std::string volume =
      " volume info\nvalid = 1\nvolume = 4 4 4\nvoxelsize = 2 2 2\nxras = 1 0 0\nyras = 0 1 0\n"
      "zras = 0 0 1\ncras = 0 0 0\n";
  expect_takes(from_text("type = 0\nnxforms = 1\n1 4 4\n1 0 0 1\n0 1 0 0\n0 0 1 0\n0 0 0 1\nsrc" +
                         volume + "dst" + volume),
               {0, 0, 0}, {2, 0, 0});
}

TEST_F(TransformFiles, FslCountsFromTheOtherEndOfARightHandedScan) {
  const Grid left_handed{{5, 4, 3}, {Matrix3::diagonal({-2, 2, 2}), {}}};
  const Grid right_handed{{5, 4, 3}, {Matrix3::diagonal({2, 2, 2}), {}}};
  const std::string shift = "1 0 0 2\n0 1 0 0\n0 0 1 0\n0 0 0 1\n";
  // Fixed voxel 3 is at FSL's 6, which comes from the moving scan's 4.
  expect_takes(from_text(shift, Convention::fsl, {left_handed, left_handed}), {-6, 2, 2},
               {-4, 2, 2});
  expect_takes(from_text(shift, Convention::fsl, {left_handed, right_handed}), {-6, 2, 2},
               {4, 2, 2});
  expect_takes(from_text(shift, Convention::fsl, {right_handed, left_handed}), {6, 2, 2},
               {0, 2, 2});
}

TEST_F(TransformFiles, EveryFormatRoundTripsBetweenGridsOfEitherHand) {
  const Affine map{Matrix3::rotation({1, 2, 3}, 2.5) * Matrix3::diagonal({1.1, 0.9, 1}),
                   {3, -2, 1}};
  for (int hands = 0; hands < 4; ++hands) {
    const auto grid = [](Extent extent, bool is_mirrored) {
      return Grid{extent, oblique_grid(extent).voxel_to_lps *
                              Affine{Matrix3::diagonal({1, is_mirrored ? -1.0 : 1.0, 1}), {}}};
    };
    const PairGrids grids{grid({9, 8, 7}, hands % 2 == 1), grid({6, 11, 5}, hands > 1)};
    const Transform bent = Transform::displacement(field_of(*grids.fixed, [](Vec3 at) {
                             return waves(at, 1);
                           })).then(Transform(map));
    const auto check = [&](const Transform& written, const char* name, Convention convention) {
      write_transform(folder / name, written, convention, grids);
      const Transform read = read_transforms({folder / name}, convention, grids).transform;
      EXPECT_TRUE(same_volume(read.as_field(*grids.fixed), written.as_field(*grids.fixed), 1e-4))
          << name << hands;
    };
    for (const char* name : {"a.tfm", "a.txt", "a.mat", "a.h5"})
      check(Transform(map), name, Convention::itk);
    check(Transform(map), "flirt.mat", Convention::fsl);
    check(Transform(map), "a.lta", Convention::lta);
    check(Transform(map), "aladin.txt", Convention::niftyreg);
    for (const char* name : {"f.nii.gz", "f.nrrd", "f.mha", "f.h5"})
      check(bent, name, Convention::itk);
    check(bent, "fnirt.nii", Convention::fsl);
    check(bent, "f3d.nii", Convention::niftyreg);
  }
}

TEST_F(TransformFiles, FslsAbsoluteFieldsAreToldFromItsRelativeOnes) {
  const Grid grid{{9, 8, 7}, {Matrix3::diagonal({-1, 1, 1}), {}}};
  write_volume(folder / "absolute.nii", field_of(grid, [](Vec3 at) {
                 return Vec3{-at.x + 1, at.y, at.z};
               }));
  expect_takes(
      read_transforms({folder / "absolute.nii"}, Convention::fsl, {.moving = grid}).transform,
      {-3, 2, 2}, {-4, 2, 2});
}

TEST_F(TransformFiles, WhatIsAmbiguousOrDamagedIsRefusedWithTheWayOut) {
  const std::string bare = "1 0 0 2\n0 1 0 0\n0 0 1 0\n0 0 0 1\n";
  const auto refused = [&](const std::string& text, std::optional<Convention> from,
                           std::string_view part) {
    return fails_with([&] { from_text(text, from); }, {"t.txt", part});
  };
  EXPECT_TRUE(refused(bare, {}, "--from fsl"));
  EXPECT_TRUE(refused(bare, Convention::fsl, "--reference"));
  EXPECT_TRUE(refused("0 0 0 2\n0 1 0 0\n0 0 1 0\n", Convention::niftyreg, "singular"));
  EXPECT_TRUE(
      refused("Transform: Euler3DTransform_double_3_3\nParameters: 1 2\n", {}, "2 parameters"));
  EXPECT_TRUE(
      refused("Transform: BSplineTransform_double_3_3\n", {}, "neither linear nor a field"));
  EXPECT_TRUE(refused("Transform: TranslationTransform_double_3_3\nParameters: 1 2 3\n",
                      Convention::fsl, "leave out --from"));
  EXPECT_TRUE(refused(std::string("MATLAB 5.0 MAT-file\0\0\0\0", 23), {}, "no transform"));
  write_volume(folder / "plain.nii", noise_volume(oblique_grid({3, 4, 5}), 3));
  EXPECT_TRUE(
      fails_with([&] { read_transform(folder / "plain.nii"); }, {"--from itk, fsl or niftyreg"}));
}

TEST_F(TransformFiles, ASliceFromA2dFileGetsA2dField) {
  const Grid slice{{7, 5, 1},
                   {Matrix3::rotation({0, 0, 1}, 0.4) * Matrix3::diagonal({1.5, 2, 1}), {3, 4, 0}},
                   2};
  const Affine map{Matrix3::rotation({0, 0, 1}, 0.2), {1, -2, 0}};
  for (const char* name : {"f.nii", "f.nrrd", "f.mha"}) {
    write_transform(folder / name, Transform(map), slice);
    EXPECT_EQ(read_volume(folder / name).channels, 2) << name;
    const StoredTransform read = read_transforms({folder / name});
    EXPECT_EQ(read.axes, 2);
    EXPECT_LT(length(read.transform(slice.centre_lps()) - map(slice.centre_lps())), 1e-5) << name;
  }
}

TEST(Interpolations, ACubicSplinePassesThroughTheVoxelsAndFollowsACubic) {
  const Grid grid = oblique_grid({31, 29, 27});
  const Image noise = noise_volume(grid, 2);
  EXPECT_TRUE(same_volume(resample(noise, {}, grid, {Interpolation::cubic}), noise, 1e-3));
  const auto cubic = [&](const Vec3& at) {
    const Vec3 p = 0.1 * (at - grid.centre_lps());
    return p.x * p.x * p.y - p.z * p.z * p.z + p.y;
  };
  const Grid middle{{3, 4, 5}, grid.voxel_to_lps * Affine::translation({13.3, 12.6, 11.5})};
  EXPECT_TRUE(same_volume(resample(volume_of(grid, cubic), {}, middle, {Interpolation::cubic}),
                          volume_of(middle, cubic), 1e-4));
}

TEST(Interpolations, ALabelTakesTheIdWithTheMostWeight) {
  const Image corners{{{2, 2, 1}, {}}, 1, {7, 3, 3, 3}};
  const Grid near_the_seven{{}, Affine::translation({0.4, 0.4, 0})};
  EXPECT_EQ(resample(corners, {}, near_the_seven, {Interpolation::nearest}).values[0], 7);
  EXPECT_EQ(resample(corners, {}, near_the_seven, {Interpolation::label}).values[0], 3);
}

}  // namespace
}  // namespace voxwarp::test
