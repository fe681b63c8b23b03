#include "data/preprocess/patch.h"

#include <set>

#include <gtest/gtest.h>

#include "data/geometry/grid.h"
#include "tests/data/made_data.h"
#include "tests/data/volumes.h"
#include "tests/support/files.h"

namespace voxwarp::test {
namespace {

constexpr Extent kPatchGrid{15, 11, 9};
constexpr PatchShape kPatch{{5, 4, 3}, {3, 2, 1}};

ScanPlan plan_of(const Scan& scan, const Distortion& distortion) {
  return {std::make_shared<const Scan>(scan),
          {{.bounds = {-1e3, 1e3}}},
          resized(scan.image.grid, kPatchGrid),
          distortion,
          LabelKind::classes,
          {1}};
}

Distortion bent(int position) {
  return draw_distortion(
      augmentation_with({"0.name=affine", "0.scale=0.05", "1.name=ddf", "1.low_res_size=3,2,4",
                         "1.field_strength=0.3", "2.name=flip", "2.axes=0,2"}),
      {7, 0, position}, Side::moving, {kPatchGrid, {}});
}

// A ramp is interpolated exactly, so its value tells where a voxel was read.
TEST(Patch, ShowsItsBlockOfTheAugmentedGrid) {
  const Vec3 slope{0.3, -0.7, 0.2};
  const Scan scan{"ramp", volume_of(oblique_grid({45, 33, 17}),
                                    [&](const Vec3& at) { return dot(slope, at); })};
  for (int position = 0; position < 5; ++position) {
    const ScanPlan plan = plan_of(scan, bent(position));
    const Image patch = with_values(plan_patch(plan, kPatch, {6, 3, 4})).image;
    ASSERT_EQ(patch.extent(), (Extent{15, 8, 3}));
    for (const Extent at : {Extent{0, 0, 0}, Extent{14, 3, 1}, Extent{5, 7, 2}}) {
      const Vec3 voxel{5.5 + (at.i + 0.5) / 3, 2.5 + (at.j + 0.5) / 2, 4.0 + at.k};
      EXPECT_NEAR(patch.at(at.i, at.j, at.k),
                  dot(slope, plan.placement.voxel_to_lps(plan.distortion.transform()(voxel))),
                  1e-3);
    }
  }
}

TEST(Patch, LiesWithinTheGridAndMostlyOnALabel) {
  const Grid grid = oblique_grid({45, 33, 17});
  const Image dot = volume_of(grid, [&](const Vec3& at) {
    return length(at - grid.voxel_to_lps({8, 26, 4})) < 4;
  });
  int labelled = 0;
  for (int position = 0; position < 50; ++position) {
    RandomStream random({.sample = position});
    const PlacedScan patch =
        with_values(plan_random_patch(plan_of({"dot", dot, dot}, bent(position)), kPatch, random));
    for (int axis = 0; axis < 3; ++axis) {
      ASSERT_GE(patch.corner[axis], 0);
      ASSERT_LE(patch.corner[axis] + kPatch.block[axis], kPatchGrid[axis]);
    }
    labelled += std::ranges::max(patch.label->values) > 0 ? 1 : 0;
  }
  EXPECT_GT(labelled, 35);
  EXPECT_LT(labelled, 50);
}

TEST(Undrawn, FollowsTheLabelsThatAMirrorImageSwaps) {
  const TemporaryFolder folder;
  write_labelled(folder / "scans", {"a", "b"});
  const auto drawn_of = [&](const OpeningOptions& opening) {
    const Split split =
        *open_with({"train.dir=" + (folder / "scans").string()}, opening).split(SplitName::train);
    return split.plan({.moving = 0, .fixed = 1, .sample = SampleKey{}}).fixed.drawn;
  };
  EXPECT_TRUE(drawn_of({}).empty());
  write_ids(folder / "scans/labels/b.nii", {2});
  EXPECT_EQ(drawn_of({}), (std::vector<float>{0, 1}));
  EXPECT_EQ(drawn_of({.augmentation = {augment::Flip{{0}, 1, {1, 2}}}}),
            (std::vector<float>{1, 0}));
}

TEST(ThickSlices, StayAlongOneAxisHoweverTheyAreTilted) {
  const auto tilted = [](double degrees) {
    return Grid{
        {21, 17, 5},
        {Matrix3::rotation({0, 1, 0}, degrees / 57.29578) * Matrix3::diagonal({1.2, 1.3, 8}),
         {3, 4, 5}}};
  };
  for (const double degrees : {-60, -44, 0, 44, 46, 65})
    EXPECT_TRUE(same_grid(reoriented(tilted(degrees), {}, 2), tilted(degrees))) << degrees;
  EXPECT_EQ(reoriented(tilted(46), {}).extent, (Extent{5, 17, 21}));
  EXPECT_EQ(reoriented(tilted(85), {}, 2).extent, (Extent{5, 17, 21}));
}

TEST(ThickSlices, AreNotBlendedByAugmentationInPlane) {
  const Augmentation steps{augment::Affine{.scale = 0.2, .shared = true, .in_plane = true},
                           augment::Affine{.in_plane = true},
                           augment::Ddf{.low_res_size = {3, 3, 3}, .in_plane = true}};
  const Vec3 at{3, 9, 6};
  std::set<double> slices;
  for (int position = 0; position < 20; ++position) {
    const Vec3 moved = draw_distortion(steps, {7, 0, position}, Side::moving,
                                       {kPatchGrid, {Matrix3::diagonal({1, 1, 8}), {}}})
                           .transform()(at);
    slices.insert(std::round(1e6 * moved.z) / 1e6);
    EXPECT_NE(moved.x, at.x);
  }
  EXPECT_EQ(slices, (std::set{5.0, 6.0, 7.0}));
}

}  // namespace
}  // namespace voxwarp::test
