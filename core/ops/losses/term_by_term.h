#pragma once

#include <functional>

#include "core/tensor.h"

namespace voxwarp {

/// The mean of `term(x, 0)` to `term(x, count - 1)`, each a loss with one value per sample whose
/// only trainable input is the `x` that it is given. Each term's gradient is worked out before the
/// next term begins, so memory does not grow with their number.
Tensor mean_term_by_term(const Tensor& x, int count,
                         const std::function<Tensor(const Tensor& x, int index)>& term);

/// The mean over the channels of a loss that compares one-channel images.
Tensor mean_over_channels(const Tensor& truth, const Tensor& prediction,
                          const std::function<Tensor(const Tensor&, const Tensor&)>& loss);

}  // namespace voxwarp
