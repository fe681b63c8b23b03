// Runs a function forward and backward, and checks its gradient against finite differences.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "tests/support/numbers.h"

namespace voxwarp::test {

using Tensors = std::vector<Tensor>;

struct Differentiable {
  std::function<Tensor(const Tensors&)> function;
  /// Each of these gets a gradient. The function receives them first, and then the constants.
  std::vector<Sample> inputs;
  std::vector<Sample> constants;
};

struct ForwardAndBack {
  std::vector<float> output;
  /// Of the sum of the outputs, each weighted by seeded noise.
  std::vector<std::vector<float>> gradients;
};

ForwardAndBack run_forward_and_back(const Differentiable& subject, Device& device);

/// Compares each gradient with central differences along random directions, which move every
/// element by up to `step`. The error is relative to the derivative that such a direction typically
/// has.
testing::AssertionResult matches_finite_differences(const Differentiable& subject, Device& device,
                                                    double step = 1e-2, double tolerance = 5e-3);

testing::AssertionResult agree(const ForwardAndBack& got, const ForwardAndBack& wanted,
                               double tolerance);

}  // namespace voxwarp::test
