// What the pair's own evidence chooses, and what the verdict makes of it.
#include <gtest/gtest.h>

#include <random>

#include "tests/engine/phantoms.h"

namespace voxwarp::test {
namespace {

Image with_noise(Image image, float deviation, int seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, deviation);
  for (float& value : image.values) value += normal(random);
  return image;
}

double mean_distance_mm(const Transform& a, const Transform& b, const Grid& grid) {
  return error_mm(
      a, [&](const Vec3& at) { return b(at); }, grid);
}

class OwnEvidence : public testing::Test {
 protected:
  StageResult deformed(const Pair& pair, const DeformableStage& stage = {}) const {
    return run_stages(pair, {stage}, *device, Transform()).at(0);
  }

  const std::shared_ptr<Device> device = open_device({.threads = 1});
  const Grid grid = oblique({35, 33, 29});
};

TEST_F(OwnEvidence, NoiseIsNotBentOntoNoiseAndHasFailed) {
  for (const int seed : {0, 2, 4}) {
    const Pair pair{{"a", with_noise(Image::filled(grid), 1, seed)},
                    {"b", with_noise(Image::filled(grid), 1, seed + 1)}};
    const StageResult result = deformed(pair);
    EXPECT_FALSE(result.was_kept) << seed;
    EXPECT_TRUE(score(pair, result.transform).has_failed()) << seed;
  }
}

TEST_F(OwnEvidence, NoisyScansThatNeverMovedStayStill) {
  const Pair pair{{"a", with_noise(drawn(grid, ball), 0.5, 1)},
                  {"b", with_noise(drawn(grid, ball), 0.5, 2)}};
  const Transform found = deformed(pair).transform;
  EXPECT_LT(error_mm(found, Affine{}, grid),
            0.3 * error_mm(deformed(pair, {.is_adaptive = false}).transform, Affine{}, grid));
  EXPECT_TRUE(score(pair, found, {Transform()}).doubts().empty());
}

TEST_F(OwnEvidence, ACleanBendIsFollowedSoftlyAndSmoothnessMultipliesThat) {
  const Pair pair = balls(grid, bent(2.5));
  const StageResult usual = deformed(pair);
  EXPECT_LT(usual.stiffness, 1);
  EXPECT_LT(error_mm(usual.transform, bent(2.5), grid), 0.5);
  const StageResult smooth = deformed(pair, {.smoothness = 100});
  EXPECT_DOUBLE_EQ(smooth.stiffness, 100 * usual.stiffness);
  EXPECT_LT(score(pair, smooth.transform)["sd_log_jacobian"],
            0.6 * score(pair, usual.transform)["sd_log_jacobian"]);
}

TEST_F(OwnEvidence, NoFieldFoldsHoweverSoft) {
  const Grid thick{{35, 33, 13}, grid.voxel_to_lps * Affine{Matrix3::diagonal({1, 1, 2.3}), {}}};
  const Pair pair{{"a", with_noise(drawn(thick, ball, bent(4)), 1, 1)},
                  {"b", with_noise(drawn(grid, ball), 1, 2)}};
  const Transform found = deformed(pair, {.steps = 20,
                                          .step_size = 1.4,
                                          .blur = 0,
                                          .detail_steps = 14,
                                          .is_adaptive = false,
                                          .smoothness = 0.02})
                              .transform;
  EXPECT_GT(score(pair, found)["sd_log_jacobian"], 0.5);
  EXPECT_LT(score(pair, found)["folded_strict_percent"], 0.01);
}

TEST_F(OwnEvidence, FaintNoiseAndAnotherStorageOrderChangeNextToNothing) {
  Pair pair{{"a", with_noise(drawn(grid, ball, bent(3)), 0.3F, 1)},
            {"b", with_noise(drawn(grid, ball), 0.3F, 2)}};
  const Transform found = register_pair(pair, *device);
  const Grid flipped{grid.extent, grid.voxel_to_lps * Affine{Matrix3::diagonal({-1, 1, 1}),
                                                             {grid.extent.i - 1.0, 0, 0}}};
  pair.fixed.image = resample(pair.fixed.image, {}, flipped, {Interpolation::nearest});
  pair.moving.image = with_noise(pair.moving.image, 4e-4F, 3);
  EXPECT_LT(mean_distance_mm(register_pair(pair, *device), found, grid), 0.1);
}

TEST_F(OwnEvidence, TwoBlocksOfOneScanStayWhereTheirHeadersPutThem) {
  const auto block = [&](int first, int count) {
    return drawn({{35, 33, count}, grid.voxel_to_lps * Affine::translation(Vec3::of(0, 0, first))},
                 ball);
  };
  const Pair pair{{"lower", block(0, 17)}, {"upper", with_noise(block(12, 17), 0.02F, 1)}};
  const Transform found = register_pair(pair, *device);
  EXPECT_LT(length(found(Vec3{})), 0.5);
  EXPECT_TRUE(score(pair, found).doubts().empty());
}

TEST_F(OwnEvidence, AStrippedScanIsNotStretchedOverAWholeOne) {
  const auto stripped = [](const Vec3& at) { return length(at) < 17 ? ball(at) : 0; };
  const Affine truth = Affine::translation({3, -2, 1});
  const Pair pair{{"stripped", drawn(grid, stripped, truth)}, {"whole", drawn(grid, ball)}};
  EXPECT_LT(error_mm(register_pair(pair, *device), truth, grid), 0.5);
  EXPECT_LT(error_mm(register_pair({pair.moving, pair.fixed}, *device), truth.inverse(), grid),
            0.5);
}

TEST_F(OwnEvidence, AResultOverThreeVoxelsOffIsNeverOkInAnyContrast) {
  const auto folded = [](const Vec3& at) { return std::abs(ball(at) - 3); };
  const Pair pair{{"a", with_noise(drawn(grid, ball), 0.1F, 1)},
                  {"b", with_noise(drawn(grid, folded), 0.1F, 2)}};
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  for (int n = 0; n < 6; ++n) {
    const Vec3 way{normal(random), normal(random), normal(random)};
    const auto doubts_at = [&](double mm) {
      return score(pair, Transform(Affine::translation(mm / length(way) * way))).doubts();
    };
    EXPECT_TRUE(doubts_at(1).empty()) << n;
    EXPECT_FALSE(doubts_at(9).empty()) << n;
  }
}

}  // namespace
}  // namespace voxwarp::test
