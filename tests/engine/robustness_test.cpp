// Pairs that start far apart, overlap in part, or hold values that are not tissue.
#include <gtest/gtest.h>

#include <numbers>
#include <random>

#include "tests/engine/phantoms.h"

namespace voxwarp::test {
namespace {

class Robustness : public testing::Test {
 protected:
  Transform rigid(const Pair& pair, Motion motion = Motion::rigid) const {
    return optimise(pair, align(pair, Alignment::centre),
                    {PoseSearch{}, AffineStage{.motion = motion, .fewest_voxels = 3000}}, *device);
  }

  const std::shared_ptr<Device> device = open_device({.threads = 1});
  const Grid grid = oblique({35, 33, 29});
};

/// Slices `first` to `first + count` along k.
Grid slab_of(const Grid& grid, int first, int count) {
  return {{grid.extent.i, grid.extent.j, count},
          grid.voxel_to_lps * Affine::translation(Vec3::of(0, 0, first))};
}

TEST_F(Robustness, TheSearchFindsAnyPoseInAnyContrast) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  for (const double degrees : {60, 90, 135, 180}) {
    const Vec3 axis{normal(random), normal(random), normal(random)};
    const Affine truth{Matrix3::rotation(axis, degrees * std::numbers::pi / 180), {90, -40, 25}};
    const Grid elsewhere{{45, 41, 37}, Affine::translation({82, -47, 14}) * grid.voxel_to_lps};
    const auto inverted = [](const Vec3& at) { return 9 - ball(at); };
    const Pair pair{{"fixed", drawn(grid, ball)},
                    {"moving", drawn(elsewhere, inverted, truth.inverse())}};
    EXPECT_LT(error_mm(rigid(pair), truth, grid), 0.3) << degrees;
  }
}

TEST_F(Robustness, RigidAndSimilarityStagesKeepToTheirKind) {
  const Affine truth{Matrix3::rotation({1, -2, 1}, 0.2) * Matrix3::diagonal({1.12, 1.08, 1.1}),
                     {2, 1, -2}};
  const Pair pair = balls(grid, truth);
  for (const auto& [motion, size] : {std::pair{Motion::rigid, 1.0}, {Motion::similarity, 1.1}}) {
    const auto [a, b, c] = rigid(pair, motion).as_affine().value().linear.columns;
    EXPECT_NEAR(length(a), size, motion == Motion::rigid ? 1e-9 : 0.02);
    for (const double zero :
         {dot(a, b), dot(b, c), dot(c, a), length(a) - length(b), length(b) - length(c)})
      EXPECT_NEAR(zero, 0, 1e-9);
  }
}

TEST_F(Robustness, ASlabFindsItsPlaceInAWholeScanWhicheverIsFixed) {
  const Affine truth{Matrix3::rotation({1, 0, 2}, 0.15), {40, 3, -55}};
  Image slab = drawn(slab_of(grid, 15, 7), ball);
  slab.grid.voxel_to_lps = truth * slab.grid.voxel_to_lps;
  const Scan whole{"whole", drawn(grid, ball)};
  EXPECT_LT(error_mm(rigid({whole, {"slab", slab}}), truth, slab_of(grid, 15, 7)), 0.3);
  EXPECT_LT(error_mm(rigid({{"slab", slab}, whole}).inverse(), truth, slab_of(grid, 15, 7)), 0.3);
}

TEST_F(Robustness, AMovingSlabIsNotStretched) {
  const Pair pair{{"fixed", drawn(grid, ball, bent(1.5))},
                  {"moving", drawn(slab_of(grid, 10, 9), ball)}};
  const Transform found = register_pair(pair, *device);
  EXPECT_LT(error_mm(found, bent(1.5), slab_of(grid, 11, 7)), 0.5);
  EXPECT_NEAR(score(pair, found)["volume_ratio"], 1, 0.1);
}

TEST_F(Robustness, ThinSlabsMoveWithinTheirPlaneHoweverFarItLies) {
  const auto& [along, down, through] = grid.voxel_to_lps.linear.columns;
  for (const int slices : {1, 2, 3}) {
    const Grid slab = slab_of(grid, 13, slices);
    const Affine truth{Matrix3::rotation(through, 2), 1.5 * along - down};
    Pair pair = balls(slab, truth);
    Affine& header = pair.moving.image.grid.voxel_to_lps;
    header = Affine::translation(20 * through) * header;
    EXPECT_LT(
        error_mm(register_pair(pair, *device), Affine::translation(20 * through) * truth, slab),
        0.5)
        << slices;
  }
}

TEST_F(Robustness, MasksDoNotMisleadTheSearchAndWhatTheyHideHasNoEffect) {
  const Affine truth = Affine::translation({11, -8, 6});
  Pair pair = balls(grid, truth);
  const auto inside = [](const Vec3& at) { return length(at - Vec3{5, -4, 3}) < 17 ? 1 : 0; };
  pair.fixed.mask = drawn(grid, inside, truth);
  pair.moving.mask = drawn(grid, inside);
  const Transform found = register_pair(pair, *device);
  EXPECT_LT(length(found({-6, 4, -3}) - Vec3{5, -4, 3}), 0.4);
  for (Scan* scan : {&pair.fixed, &pair.moving}) {
    for (std::size_t n = 0; n < scan->image.values.size(); ++n) {
      if (scan->mask->values[n] == 0) scan->image.values[n] = n % 3 == 0 ? -32768 : 500;
    }
  }
  EXPECT_EQ(register_pair(pair, *device).as_field(grid).values, found.as_field(grid).values);
}

TEST_F(Robustness, ACtsPaddingIsNoTissue) {
  const Affine truth = Affine::translation({4, -3, 0});
  const auto padded = [&](const Map& map, float padding) {
    Image image = drawn(
        grid, [](const Vec3& at) { return 250 * ball(at) - 1000; }, map);
    // The circle stays with the scanner, and cuts through the body.
    for_each_place(grid, [&](Index voxel, const Vec3& at) {
      if (std::hypot(at.x, at.y) > 23) image.values[voxel] = padding;
    });
    return Scan{"CT", image};
  };
  const Transform found = register_pair({padded(truth, -3024), padded(Affine{}, -3024)}, *device);
  EXPECT_LT(error_mm(found, truth, grid), 0.4);
  EXPECT_EQ(register_pair({padded(truth, -32768), padded(Affine{}, -32768)}, *device)({1, 2, 3}),
            found({1, 2, 3}));
}

TEST_F(Robustness, MatchingTheContrastRescuesLnccFromFoldedIntensities) {
  const auto folded = [](const Vec3& at) { return std::abs(ball(at) - 4); };
  const Pair pair{{"fixed", drawn(grid, ball, bent(2))}, {"moving", drawn(grid, folded)}};
  const auto error_if = [&](bool matches) {
    return error_mm(optimise(pair, {}, {DeformableStage{.matches_contrast = matches}}, *device),
                    bent(2), grid);
  };
  EXPECT_LT(error_if(true), 0.8 * error_if(false));
}

TEST_F(Robustness, TotalVariationKeepsASlidingEdgeSharperThanDiffusion) {
  const Map sliding = [](const Vec3& at) { return at + Vec3{0, 0, at.x > 0 ? 2.5 : -2.5}; };
  const Pair pair = balls(grid, sliding);
  const auto error_with = [&](const Regularization& regulariser) {
    DeformableStage stage;
    stage.losses.regularization = {regulariser, loss::Divergence{2}};
    return error_mm(optimise(pair, {}, {stage}, *device), sliding, grid);
  };
  EXPECT_LT(error_with(loss::TotalVariation{.knee = 0.05, .weight = 2}),
            0.8 * error_with(loss::Diffusion{2}));
}

TEST_F(Robustness, SizesScaleWithTheScans) {
  const Affine truth{Matrix3::rotation({1, 2, 0}, 0.5), {3, -2, 2}};
  for (const double unit : {1e-3, 30.0}) {
    const Affine scaling{Matrix3::diagonal(Vec3::all(unit)), {}};
    Pair pair = balls(grid, truth);
    pair.fixed.image.grid.voxel_to_lps = pair.moving.image.grid.voxel_to_lps =
        scaling * grid.voxel_to_lps;
    const Transform found =
        Transform(scaling).then(register_pair(pair, *device)).then(Transform(scaling.inverse()));
    EXPECT_LT(error_mm(found, truth, grid), 0.3) << unit;
  }
}

TEST_F(Robustness, EachKindOfPoorResultIsDoubted) {
  const Affine truth = Affine::translation({4, 0, 2});
  const Pair pair = balls(grid, truth);
  const auto doubts_about = [&](const Transform& result) {
    return score(pair, result, {Transform()}).doubts();
  };
  const auto has = [&](const Transform& result, const char* doubt) {
    return std::ranges::count(doubts_about(result), doubt) == 1;
  };
  EXPECT_TRUE(doubts_about(Transform(truth)).empty());
  EXPECT_TRUE(has(Transform(truth.inverse()), "no better than its start"));
  EXPECT_TRUE(has(Transform(Affine::translation({55, 0, 0})), "barely overlapping"));
  EXPECT_TRUE(has(Transform(Affine{Matrix3::diagonal(Vec3::all(0.7)), {}}), "implausibly scaled"));
  EXPECT_TRUE(has(Transform(Affine{Matrix3::diagonal({-1, 1, 1}), {}}), "folded"));
  // Scans that were aligned from the start have nothing to gain.
  EXPECT_TRUE(score(balls(grid, Affine{}), {}, {Transform()}).doubts().empty());
}

}  // namespace
}  // namespace voxwarp::test
