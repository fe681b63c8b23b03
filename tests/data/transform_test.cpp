#include <algorithm>

#include "core/cpu/threads.h"
#include "data/geometry/grid.h"
#include "data/io/volume_file.h"
#include "data/metrics/metrics.h"
#include "data/transform/files/transform_file.h"
#include "data/transform/grid_transform.h"
#include "tests/data/volumes.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

using test::field_of;
using test::oblique_grid;
using test::same_volume;
using test::volume_of;

// A pair that differs in origin, spacing and axis order, with an affine and a deformable stage.
class Transforms : public testing::Test {
 protected:
  const test::TemporaryFolder folder;
  const Grid fixed_grid = oblique_grid({40, 48, 32});
  const Grid moving_grid = reoriented(resized(oblique_grid({44, 45, 30}), {31, 37, 41}),
                                      parse_orientation("SLA").value());
  const Affine alignment{Matrix3::rotation({0, 1, 1}, 0.25) * Matrix3::diagonal({1.1, 0.9, 1}),
                         {2, -1, 3}};
  const Grid network_grid = resized(fixed_grid, {16, 20, 24});
  const Grid moving_placement{network_grid.extent, alignment* network_grid.voxel_to_lps};
  const Image network_field{network_grid, 3, field_of({network_grid.extent, {}}, [](Vec3 at) {
                                               return test::waves(at, 1.5);
                                             }).values};
  const Transform chain = displacement_between(network_field, moving_placement);
  const Image field = chain.as_field(fixed_grid);
};

Image warp_volume(const Image& moving, const Image& field, Interpolation interpolation) {
  return resample(moving, Transform::displacement(field), field.grid, {interpolation});
}

Image invert_field(const Image& field, const Grid& grid) {
  return Transform::displacement(field).inverse().as_field(grid);
}

TEST_F(Transforms, ItkReproducesTheWarpedImageFromTheSavedFieldAlone) {
  write_volume(folder / "moving.nii.gz", test::noise_volume(moving_grid));
  const Image warped =
      warp_volume(read_image(folder / "moving.nii.gz"), field, Interpolation::linear);
  EXPECT_TRUE(same_grid(warped.grid, fixed_grid));
  for (const char* name : {"field.nii.gz", "field.nrrd", "field.mha"}) {
    write_field(folder / name, field);
    test::run_itk("linear", {folder / "moving.nii.gz", folder / "itk.nii", folder / name});
    EXPECT_TRUE(same_volume(read_image(folder / "itk.nii"), warped, 19 * 1e-4)) << name;
  }
}

TEST_F(Transforms, TheSavedFieldWarpsALabelIdenticallyHereAndInItk) {
  const Image label = volume_of(moving_grid, [](Vec3 at) {
    return at.x > 3 ? 200 : at.z > 0 ? 10 : 0;
  });
  write_volume(folder / "label.nrrd", label, VolumeKind::label);
  write_field(folder / "field.nii.gz", field);
  const Image warped = warp_volume(label, field, Interpolation::nearest);
  EXPECT_EQ(label_ids(warped), (std::vector<LabelId>{10, 200}));
  const Image saved = read_field(folder / "field.nii.gz");
  EXPECT_EQ(saved.grid.voxel_to_lps, field.grid.voxel_to_lps);
  EXPECT_TRUE(same_volume(warp_volume(label, saved, Interpolation::nearest), warped));
  test::run_itk("nearest", {folder / "label.nrrd", folder / "itk.nii", folder / "field.nii.gz"});
  EXPECT_TRUE(same_volume(read_label(folder / "itk.nii"), warped));
}

// Warping images of the coordinates shows where ITK takes each voxel, the corners included.
TEST_F(Transforms, PointsLandWhereItkPutsThem) {
  const Grid everywhere{Extent::cube(2), {Matrix3::diagonal(Vec3::all(400)), Vec3::all(-200)}};
  write_transform(folder / "field.nii", chain, fixed_grid);
  const Transform saved = read_transform(folder / "field.nii");
  for (int axis = 0; axis < 3; ++axis) {
    write_volume(folder / "axis.nii", volume_of(everywhere, [&](Vec3 at) { return at[axis]; }));
    test::run_itk("linear", {folder / "axis.nii", folder / "itk.nii", folder / "field.nii"});
    const Image ours = volume_of(fixed_grid, [&](Vec3 at) { return saved(at)[axis]; });
    EXPECT_TRUE(same_volume(read_image(folder / "itk.nii"), ours, 1e-3));
  }
  EXPECT_EQ(saved(Vec3{500, 0, 0}), (Vec3{500, 0, 0}));
}

TEST_F(Transforms, AZeroNetworkFieldGivesThePreAlignment) {
  const auto expected = field_of(fixed_grid, [&](Vec3 at) { return alignment(at) - at; });
  const Transform rest = displacement_between(Image::filled(network_grid, 0, 3), moving_placement);
  EXPECT_TRUE(same_volume(rest.as_field(fixed_grid), expected, 1e-5));
}

TEST_F(Transforms, ALinearRampStaysLinearAndKeepsItsSizeInMillimetres) {
  const Image ramp = field_of({network_grid.extent, {}}, [](Vec3 at) {
    return Vec3{0.1 * at.x, 0, 0};
  });
  const Transform fine = Transform::displacement(
      displacement_between({network_grid, 3, ramp.values}, network_grid).as_field(fixed_grid));
  const Vec3 network_axis = network_grid.voxel_to_lps.linear.columns[0];
  for (const double i : {-0.3, 1.3, 7.0, 14.5, 15.3}) {
    const Vec3 at = network_grid.voxel_to_lps({i, 3.7, 11.2});
    EXPECT_LT(length(fine(at) - at - 0.1 * std::clamp(i, 0.0, 15.0) * network_axis), 1e-5) << i;
  }
}

TEST_F(Transforms, AShearedFixedImageGetsAFieldThatItkOpens) {
  const Affine shear{{{{{1, 0, 0}, {0.27, 1, 0}, {0, 0, 1}}}}, {}};
  const Grid sheared{{30, 31, 32}, Affine::translation(Vec3::all(-15)) * shear};
  const auto ramp = [](Vec3 at) { return at.x + 2 * at.y - at.z; };
  const Grid inside = oblique_grid({7, 8, 5});
  EXPECT_TRUE(
      same_volume(resample(volume_of(sheared, ramp), {}, inside), volume_of(inside, ramp), 1e-4));

  write_transform(folder / "field.nii", {}, sheared);
  const Image image = volume_of(nearest_orthogonal(sheared), ramp);
  write_volume(folder / "image.nii", image);
  test::run_itk("linear", {folder / "image.nii", folder / "itk.nii", folder / "field.nii"});
  EXPECT_TRUE(same_volume(read_image(folder / "itk.nii"), image, 1e-4));
}

TEST_F(Transforms, HalfAVoxelRoundsUpAndTheEdgeIsHalfAVoxelOut) {
  const Image row{{{3, 1, 1}, {}}, 2, {0, 1, 10, 2, 200, 3}};
  const auto shifted = [&](double by, Interpolation interpolation) {
    return resample(row, Transform(Affine::translation({by, 0, 0})), row.grid, {interpolation, -1})
        .values;
  };
  EXPECT_EQ(shifted(0.5, Interpolation::nearest), (std::vector<float>{10, 2, 200, 3, -1, -1}));
  EXPECT_EQ(shifted(-0.5, Interpolation::nearest), row.values);
  EXPECT_EQ(shifted(-0.5, Interpolation::linear), (std::vector<float>{0, 1, 5, 1.5, 105, 2.5}));
}

TEST_F(Transforms, FieldValuesSurviveEveryFormat) {
  const Image noise = test::noise_volume(oblique_grid({5, 6, 7}), 3);
  for (const char* name : {"f.nii", "f.nii.gz", "f.nrrd", "f.mha"}) {
    write_field(folder / name, noise);
    EXPECT_TRUE(same_volume(read_field(folder / name), noise)) << name;
  }
}

TEST_F(Transforms, WhatIsNoFieldIsRefused) {
  Image stack = test::noise_volume(oblique_grid({5, 6, 7}), 3);
  const auto read = [&] { read_field(folder / "f.nii"); };
  write_volume(folder / "f.nii", stack);
  EXPECT_TRUE(test::fails_with(read, {"f.nii", "not a vector image", "--ddf"}));
  write_volume(folder / "f.nii", stack.channel(0));
  EXPECT_TRUE(test::fails_with(read, {"f.nii", "it has 1"}));
  stack.values[4] = NAN;
  write_field(folder / "f.nii", stack);
  EXPECT_TRUE(test::fails_with(read, {"f.nii", "1 displacements that are NaN"}));
}

TEST_F(Transforms, ASmoothFieldOfFiveVoxelsReturnsWithinATenth) {
  const Grid grid{{35, 51, 33}, {}};
  const Image smooth = field_of(grid, [](Vec3 at) { return test::waves(at, 5); });
  const double residual = inverse_residual_voxels(smooth, invert_field(smooth, grid));
  EXPECT_LT(residual, 0.02);
  RecordProperty("residual_voxels", std::to_string(residual));
  const Image negated = field_of(grid, [](Vec3 at) { return -1 * test::waves(at, 5); });
  EXPECT_GT(inverse_residual_voxels(smooth, negated), 1);
}

TEST_F(Transforms, TheInverseOfAPairOnDifferentGridsReturnsWithinATenth) {
  cpu::use_threads(1);
  const Image inverse = invert_field(field, moving_grid);
  EXPECT_TRUE(same_grid(inverse.grid, moving_grid));
  EXPECT_LT(inverse_residual_voxels(field, inverse), 0.1);
  cpu::use_threads(3);
  EXPECT_TRUE(same_volume(invert_field(field, moving_grid), inverse));
}

TEST_F(Transforms, AnAffineMapIsInvertedEvenBeyondTheGrid) {
  const Affine turned_mirrored_doubled{
      Matrix3::rotation({1, 0, 1}, 2) * Matrix3::diagonal({-2, 0.5, 1}), {25, 0, -9}};
  const Affine back = turned_mirrored_doubled.inverse();
  const auto forward =
      field_of(fixed_grid, [&](Vec3 at) { return turned_mirrored_doubled(at) - at; });
  const auto expected = field_of(moving_grid, [&](Vec3 at) { return back(at) - at; });
  EXPECT_TRUE(same_volume(invert_field(forward, moving_grid), expected, 1e-3));
}

TEST_F(Transforms, AFoldedOrCollapsedFieldStillHasAFiniteInverse) {
  const Grid grid = oblique_grid({9, 8, 7});
  for (const Image& bad :
       {test::noise_volume(grid, 3), field_of(grid, [](Vec3 at) { return -1 * at; })}) {
    for (const float value : invert_field(bad, grid).values) ASSERT_LT(std::abs(value), 1e3);
  }
}

TEST_F(Transforms, AMovedPointLiesOnTheMovedDot) {
  const Vec3 dot_lps = {5, -4, 7};
  const auto dot_at = [](Vec3 centre) {
    return [=](Vec3 at) { return std::exp(-dot(at - centre, at - centre) / 18); };
  };
  const auto brightest = [](const Image& image) {
    const Index offset = std::ranges::max_element(image.values) - image.values.begin();
    const Extent n = image.extent();
    return Vec3::of(static_cast<int>(offset % n.i), static_cast<int>(offset / n.i % n.j),
                    static_cast<int>(offset / n.stride(2)));
  };
  const Transform dense = Transform::displacement(field);
  const Vec3 carried = dense.inverse()(dot_lps);
  EXPECT_LT(length(dense(carried) - dot_lps), 2e-3);
  EXPECT_GT(length(carried - dot_lps), 3);
  const Image in_fixed =
      warp_volume(volume_of(moving_grid, dot_at(dot_lps)), field, Interpolation::linear);
  EXPECT_LT(length(brightest(in_fixed) - fixed_grid.lps_to_voxel()(carried)), 1);
  const Image in_moving = warp_volume(volume_of(fixed_grid, dot_at(dot_lps)),
                                      invert_field(field, moving_grid), Interpolation::linear);
  EXPECT_LT(length(brightest(in_moving) - moving_grid.lps_to_voxel()(dense(dot_lps))), 1);
}

}  // namespace
}  // namespace voxwarp
