// What the losses share. Every loss takes float32 tensors and gives one value for each sample.
// For images of several channels, that is the mean of each channel's loss under the same mask.
#pragma once

#include <functional>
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
  record(value, x, [x, penalty, mean, operands](const Tensor& value_gradient) {
    const Tensor upstream = mean.gradient_of_sum(value_gradient);
    Tensor gradient = x.like();
    launch(x.device(), x.shape(),
           kernels::PenaltyGradient<Penalty>{penalty, upstream.data(), gradient.data()});
    return gradient;
  });
  return value;
}

/// The mean of `term(x, 0)` to `term(x, count - 1)`, each a loss with one value per sample whose
/// only trainable input is the `x` that it is given. Each term's gradient is worked out before the
/// next term begins, so memory does not grow with their number.
Tensor mean_term_by_term(const Tensor& x, int count,
                         const std::function<Tensor(const Tensor& x, int index)>& term);

/// The mean over the channels of a loss that compares one-channel images.
Tensor mean_over_channels(const Tensor& truth, const Tensor& prediction,
                          const std::function<Tensor(const Tensor&, const Tensor&)>& loss);

/// For a running mean. Adds the per-sample `values`, each times its weight (1 without `weights`),
/// to totals[0] and the weights to totals[1]. `totals` is float64. Values that are not finite are
/// left out.
void add_to_totals(const Tensor& totals, const Tensor& values, const Tensor& weights);

}  // namespace voxwarp
