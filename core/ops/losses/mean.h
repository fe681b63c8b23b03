// What the losses share. Every loss takes float32 tensors and gives one value for each sample.
// For images of several channels, that is the mean of each channel's loss under the same mask.
#pragma once

#include <vector>

#include "core/launch.h"
#include "core/ops/arithmetic.h"
#include "core/ops/losses/mean_kernel.h"
#include "core/tape.h"

namespace voxwarp {

/// Checks the arguments of a loss that compares two volumes under an optional one-channel mask.
void expect_comparable(const char* loss, const Tensor& truth, const Tensor& prediction,
                       const Tensor& mask);

struct WeightedMean {
  /// From a reduction whose two terms are a weighted value and its weight.
  explicit WeightedMean(const Tensor& sums);

  /// Turns the gradient of the mean into that of the sum.
  Tensor gradient_of_sum(const Tensor& gradient) const {
    return multiply_constants(gradient, inverse_weight);
  }

  Tensor value;
  Tensor inverse_weight;
};

/// The mean of a penalty (mean_kernel.h) over the elements of `x`, with a gradient for `x`.
/// `operands` keeps alive the other tensors that the penalty points into.
template <class Penalty>
Tensor mean_penalty(const Tensor& x, const Penalty& penalty,
                    const std::vector<Tensor>& operands = {}) {
  const WeightedMean mean(reduce(x.device(), x.shape(), penalty));
  Tensor value = mean.value;
  const GradientSink to_x = sink_of(x);
  record(value, !!to_x, [x, to_x, penalty, mean, operands](const Tensor& value_gradient) {
    const Tensor upstream = mean.gradient_of_sum(value_gradient);
    Tensor gradient = x.like();
    launch(x.device(), x.shape(),
           kernels::PenaltyGradient<Penalty>{penalty, upstream.data(), gradient.data()});
    to_x->add(std::move(gradient));
  });
  return value;
}

}  // namespace voxwarp
