// The stages recover transforms that are known.
#include <gtest/gtest.h>

#include "tests/engine/phantoms.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

class Stages : public testing::Test {
 protected:
  Transform run(const Pair& pair, const std::vector<Stage>& stages,
                const Transform& start = {}) const {
    return optimise(pair, start, stages, *device);
  }

  const std::shared_ptr<Device> device = open_device({.threads = 1});
  const Grid grid = oblique({33, 31, 27});
  const Affine turned{Matrix3::rotation({0.3, -0.2, 1}, 0.2), {3, -2, 2}};
};

TEST_F(Stages, AnAffineResultStaysAMatrixAndInvertsExactly) {
  const Transform found = run(balls(grid, turned), {AffineStage{}});
  EXPECT_LT(error_mm(found, turned, grid), 0.2);
  EXPECT_TRUE(found.as_affine().has_value());
  EXPECT_LT(error_mm(found.then(found.inverse()), Affine{}, grid), 1e-12);
}

TEST_F(Stages, ComeInAnyOrderAndGoOnFromAField) {
  const Map truth = [&](const Vec3& at) { return bent(2)(turned(at)); };
  const Pair pair = balls(grid, truth);
  const Transform rough = run(
      pair,
      {DeformableStage{
          .steps = 2, .levels = 1, .step_size = 0.25, .detail_steps = 0, .is_adaptive = false}});
  const Transform linear = run(pair, {AffineStage{}}, rough);
  const Transform fine = run(pair, {DeformableStage{.levels = 2}}, linear);
  EXPECT_LT(error_mm(linear, truth, grid), 0.7 * error_mm(rough, truth, grid));
  EXPECT_LT(error_mm(fine, truth, grid), 0.7 * error_mm(linear, truth, grid));
}

TEST_F(Stages, EachReportsWhatItDidAndTheDeformableOneKeepsItsVelocity) {
  const Map truth = [&](const Vec3& at) { return bent(2)(turned(at)); };
  const std::vector<StageResult> results =
      run_stages(balls(grid, truth),
                 {PoseSearch{}, AffineStage{.steps = 0, .motion = Motion::rigid}, AffineStage{},
                  DeformableStage{.detail_steps = 0}},
                 *device);
  std::string story;
  for (const StageResult& result : results)
    story += result.name + (result.was_kept ? "; " : " skipped; ");
  EXPECT_EQ(story, "pose search; rigid skipped; affine; deformable; ");
  EXPECT_GT(results[3].evidence.agreement, 0.5);
  EXPECT_FALSE(results[2].velocity);
  const Transform rebuilt =
      Transform::velocity(results[3].velocity.value()).then(results[2].transform);
  EXPECT_LT(error_mm(rebuilt, results[3].transform, grid),
            0.1 * error_mm(results[2].transform, results[3].transform, grid));
}

TEST_F(Stages, ThePoseSearchSeesEveryChannel) {
  const Affine far{Matrix3::rotation({1, -1, 0.4}, 2.2), {}};
  Pair pair = balls(grid, far);
  for (Scan* scan : {&pair.fixed, &pair.moving}) {
    const Image second = std::exchange(scan->image, Image::filled(grid, 0, 2));
    for (std::size_t n = 0; n < second.values.size(); ++n)
      scan->image.values[2 * n + 1] = second.values[n];
  }
  EXPECT_LT(error_mm(run(pair, {PoseSearch{}, AffineStage{}}), far, grid), 0.5);
}

TEST_F(Stages, ARestartRescuesAStartWithNoOverlap) {
  const Transform astray(Affine::translation({200, 0, 0}));
  const Transform found =
      run(balls(grid, turned), {AffineStage{.restarts = {Alignment::mass}}}, astray);
  EXPECT_LT(error_mm(found, turned, grid), 0.2);
}

TEST_F(Stages, AToleranceEndsALevelThatHasConverged) {
  // Without the rule, this would take days.
  const AffineStage stage{.steps = 100'000'000, .tolerance = 1e-3};
  EXPECT_LT(error_mm(run(balls(grid, turned), {stage}), turned, grid), 1);
}

TEST_F(Stages, LabelsAloneSteerAStageThatHasALossForThem) {
  // By whole voxels, so that the labels can match exactly.
  const Affine shift = Affine::translation(grid.voxel_to_lps.linear * Vec3{2, -1, 1});
  const auto organs = [](const Vec3& at) {
    return length(at) > 16 ? 0 : at.x + at.z > 0 ? 17 : at.y > 0 ? 5 : 200;
  };
  Pair pair = balls(grid, Affine{});
  pair.fixed.label = drawn(grid, organs, shift);
  pair.moving.label = drawn(grid, organs);
  EXPECT_LT(error_mm(run(pair, {AffineStage{}}), Affine{}, grid), 0.2);

  const Transform guided = run(pair, {AffineStage{.losses = {.label = {loss::Dice{}}}}});
  // A label says where its edge is to half a voxel.
  EXPECT_LT(error_mm(guided, shift, grid), 0.9);
  const Scores scores = score(pair, guided, {.start = Transform()});
  EXPECT_LT(scores["dice_before"], 0.7);
  EXPECT_GT(scores.labels.at(200).at("dice"), 0.99);
}

TEST_F(Stages, PointsAloneSteerEitherKindOfStage) {
  Pair pair = balls(grid, Affine{});
  pair.fixed.points_lps = {{10, 0, 3}, {-9, 4, 8}, {2, -12, -5}, {0, 11, -9}, {-6, -7, 10}};
  pair.moving.points_lps = Transform(turned)(pair.fixed.points_lps);
  const Losses losses{.regularization = {loss::Diffusion{.weight = 0.1}},
                      .landmark = {loss::Ssd{}}};
  EXPECT_LT(error_mm(run(pair, {AffineStage{.losses = losses}}), turned, grid), 0.2);
  const Scores scores =
      score(pair, run(pair, {DeformableStage{.losses = losses}}), {.start = Transform()});
  EXPECT_GT(scores["tre_before_mm"], 4);
  EXPECT_LT(scores["tre_mm"], 0.2);
}

TEST_F(Stages, ASliceMovesWithinItsPlaneWhicheverAxisIsFlat) {
  for (int flat = 0; flat < 3; ++flat) {
    Extent extent{33, 31, 27};
    extent[flat] = 1;
    const Grid slice = oblique(extent);
    const auto& axes = slice.voxel_to_lps.linear.columns;
    const Vec3 normal = (1 / length(axes[flat])) * axes[flat];
    const Map truth = [&](const Vec3& at) {
      const Vec3 moved = bent(1.5)(Matrix3::rotation(normal, 0.15) * at) + axes[(flat + 1) % 3];
      return moved - dot(moved, normal) * normal;
    };
    const Pair pair = balls(slice, truth);
    const Transform found = register_pair(pair, *device);
    EXPECT_GT(error_mm({}, truth, slice), 2);
    EXPECT_LT(error_mm(found, truth, slice), 0.5) << flat;
    for_each_place(slice,
                   [&](Index, const Vec3& at) { ASSERT_NEAR(dot(found(at), normal), 0, 1e-4); });
    EXPECT_EQ(score(pair, found)["folded_percent"], 0);
  }
}

TEST_F(Stages, EachChannelCounts) {
  // Each channel varies along one axis, and so shows one component of the shift.
  const Affine shift = Affine::translation({3, -2, 2.5});
  const auto stripes = [&](const Affine& map) {
    Image image = Image::filled(grid, 0, 3);
    for_each_place(grid, [&](Index voxel, const Vec3& at) {
      for (int c = 0; c < 3; ++c)
        image.values[3 * voxel + c] = static_cast<float>(std::sin(0.2 * map(at)[c]));
    });
    return image;
  };
  const Pair pair{.fixed = {"fixed", stripes(shift)}, .moving = {"moving", stripes({})}};
  EXPECT_LT(error_mm(run(pair, {AffineStage{.losses = pairwise_losses("ssd")}}), shift, grid), 0.2);
}

TEST_F(Stages, WhatIsWrongIsNamed) {
  Pair pair = balls(oblique({9, 8, 7}), Affine{});
  const auto with = [&](const Stage& stage) { return [&, stage] { run(pair, {stage}); }; };
  EXPECT_TRUE(fails_with(with(DeformableStage{.levels = 9}), {"levels"}));
  EXPECT_TRUE(fails_with(with(DeformableStage{.spacing_mm = NAN}), {"spacing"}));
  EXPECT_TRUE(fails_with(with(DeformableStage{.tolerance = -1}), {"tolerance"}));
  EXPECT_TRUE(fails_with(with(AffineStage{.losses = {.image = {loss::Lncc{.kernel_size = 4}}}}),
                         {"kernel_size", "odd"}));
  EXPECT_TRUE(fails_with(with(AffineStage{.losses = {}}), {"compares the two scans"}));
  EXPECT_TRUE(
      fails_with(with(AffineStage{.losses = {.label = {loss::Dice{}}}}), {"fixed has no label"}));
  EXPECT_TRUE(
      fails_with(with(AffineStage{.losses = {.landmark = {loss::Ssd{}}}}), {"needs points"}));
  EXPECT_TRUE(fails_with([&] { register_pair(pair, *device, "nmi"); }, {"gmi"}));
  pair.fixed.mask = Image::filled(grid, 255);
  EXPECT_TRUE(fails_with(with(AffineStage{}), {"the fixed mask", "1 where included"}));
  pair.fixed.mask.reset();
  pair.moving.image.values[3] = NAN;
  EXPECT_TRUE(fails_with(with(AffineStage{}), {"the moving image", "NaN"}));
  pair.moving.image.values.pop_back();
  EXPECT_TRUE(fails_with(with(AffineStage{}), {"503 values for 9x8x7"}));
  EXPECT_TRUE(fails_with([&] { resample(pair.moving.image, {}, grid); }, {"503 values"}));
  pair.moving.image = Image::filled(grid, 0, 2);
  EXPECT_TRUE(fails_with(with(AffineStage{}), {"1 channels and the moving scan 2"}));
}

}  // namespace
}  // namespace voxwarp::test
