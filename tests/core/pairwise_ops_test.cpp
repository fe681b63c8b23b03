// What the optimisation of one pair adds to the ops of training.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include <numbers>
#include "core/kernel.h"
#include "core/ops/axis_map.h"
#include "core/ops/block_correlation.h"
#include "core/optim/field_adam.h"
#include "core/optim/quasi_newton.h"
#include "tests/support/numbers.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

TEST(FieldAdam, StepsAlongEachGradientAndLessWhereItIsFaint) {
  const auto device = open_test_device();
  const Shape shape{1, {2, 1, 1}, 3};
  const Tensor field = Tensor::zeros(*device, shape);
  const Tensor gradient = Tensor::from_host<float>(*device, shape, {3, -6, 6, 0, 0.003F, 0});
  FieldAdam(field, gradient, 0.8).step(0.5);
  // The mean squares are 27 and next to 0, and a quarter of their mean is added to each.
  const double strong = 0.5 / std::sqrt(27 + 27.0 / 8);
  const std::array wanted{
      -3 * strong, 6 * strong, -6 * strong, 0.0, -0.003 * 0.5 / std::sqrt(27.0 / 8), 0.0};
  const std::vector<float> moved = field.to_host();
  for (std::size_t n = 0; n < wanted.size(); ++n) EXPECT_NEAR(moved[n], wanted[n], 1e-6) << n;
  EXPECT_EQ(gradient.to_host(), std::vector<float>(6));
}

TEST(QuasiNewton, FindsTheBottomOfASkewValleyAndStays) {
  const auto device = open_test_device();
  constexpr int kCount = 12;
  const Tensor parameters = Tensor::zeros(*device, Shape::vector(kCount));
  const Tensor gradient = Tensor::zeros(*device, Shape::vector(kCount));
  QuasiNewton bfgs(parameters, gradient, 0.3, 1e-4);
  const auto bottom = [](int n) { return std::sin(static_cast<float>(n)); };
  // Of the sum of (n + 1) sqrt(1 + (e[n] + e[n + 1] / 2)^2), where e is the way to the bottom.
  const auto step = [&] {
    std::vector<float> away = parameters.to_host();
    for (int n = 0; n < kCount; ++n) away[n] -= bottom(n);
    std::vector<float> slopes(kCount);
    for (int n = 0; n < kCount; ++n) {
      const float across = away[n] + away[(n + 1) % kCount] / 2;
      const float slope = static_cast<float>(n + 1) * across / std::hypot(1.0F, across);
      slopes[n] += slope;
      slopes[(n + 1) % kCount] += slope / 2;
    }
    device->upload(gradient.raw(), slopes.data(), gradient.bytes());
    bfgs.step();
  };
  for (int n = 0; n < 60 && !bfgs.has_converged(); ++n) step();
  ASSERT_TRUE(bfgs.has_converged());
  const std::vector<float> found = parameters.to_host();
  for (int n = 0; n < kCount; ++n) EXPECT_NEAR(found[n], bottom(n), 2e-3) << n;
  step();
  EXPECT_EQ(parameters.to_host(), found);
  EXPECT_EQ(gradient.to_host(), std::vector<float>(kCount));
}

TEST(QuasiNewton, StaysWhereThereIsNoGradientOrNoFiniteOne) {
  const auto device = open_test_device();
  for (const float slope : {0.0F, NAN}) {
    const Tensor parameters = Tensor::zeros(*device, Shape::vector(2));
    QuasiNewton bfgs(parameters, Tensor::from_host<float>(*device, Shape::vector(2), {slope, 0}), 1,
                     0.01);
    bfgs.step();
    EXPECT_TRUE(bfgs.has_converged());
    EXPECT_EQ(parameters.to_host(), std::vector<float>(2));
  }
}

TEST(CubicResize, FollowsAWaveFarCloserThanLinearInterpolation) {
  const auto wave = [](double at) { return std::cos(std::numbers::pi * 7 * at / 30); };
  const AxisMatrix matrix = AxisMatrix::cubic_resize(31, 49);
  for (int row = 0; row < 49; ++row) {
    double sum = 0;
    for (const auto& [column, weight] : matrix.row(row)) sum += weight * wave(column);
    EXPECT_NEAR(sum, wave((row + 0.5) * 31 / 49 - 0.5), 2e-3) << row;
  }
}

/// Pearson's, squared, of the pairs.
double squared_correlation(const std::vector<std::array<double, 2>>& pairs) {
  std::array<double, 2> means{};
  for (const auto& [x, y] : pairs) means = {means[0] + x, means[1] + y};
  for (double& mean : means) mean /= static_cast<double>(pairs.size());
  std::array<double, 3> sums{};
  for (const auto& pair : pairs) {
    const double x = pair[0] - means[0];
    const double y = pair[1] - means[1];
    sums = {sums[0] + x * x, sums[1] + y * y, sums[2] + x * y};
  }
  return sums[2] * sums[2] / (sums[0] * sums[1]);
}

TEST(BlockCorrelation, IsPearsonsOfTheKnownVoxelsInEveryPlacing) {
  const auto device = open_test_device();
  for (const Extent extent : {Extent{13, 9, 11}, Extent{14, 11, 1}}) {
    const Shape shape{1, extent, 1};
    const Sample a = noise(shape, 1);
    const Sample b = waves(shape, 2, 1);
    Sample mask = noise(shape, 3);
    for (float& value : mask.values) value = value > -0.7F ? 1 : 0;
    const Tensor out = correlate_blocks({a.on(*device), mask.on(*device)},
                                        {b.on(*device), mask.on(*device)}, 5, 2);
    const std::vector<float> found = out.to_host();
    const Shape placings = out.shape().with_channels(kPlacings);
    int compared = 0;
    for (Index n = 0; n < placings.elements(); ++n) {
      const Site block = Site::of(placings, n);
      std::vector<std::array<double, 2>> pairs;
      for (Index voxel = 0; voxel < extent.voxels(); ++voxel) {
        const Site at = Site::of(shape, voxel);
        Extent to{at.i, at.j, at.k};
        const int axis = std::max(block.c - 1, 0) / 2;
        to[axis] += block.c == 0 ? 0 : block.c % 2 == 1 ? -2 : 2;
        if (at.i / 5 != block.i || at.j / 5 != block.j || at.k / 5 != block.k || to[axis] < 0 ||
            to[axis] >= extent[axis])
          continue;
        const Index other = extent.offset(to.i, to.j, to.k);
        if (mask.values[voxel] * mask.values[other] > 0)
          pairs.push_back({a.values[voxel], b.values[other]});
      }
      const double share = static_cast<double>(pairs.size()) / (extent.k > 1 ? 125 : 25);
      EXPECT_LE(found[2 * n], share < 0.25 ? 0 : share);
      if (share < 0.25) continue;
      EXPECT_NEAR(found[2 * n + 1] / found[2 * n], squared_correlation(pairs), 1e-4);
      ++compared;
    }
    EXPECT_GT(compared, 15);
  }
}

}  // namespace
}  // namespace voxwarp::test
