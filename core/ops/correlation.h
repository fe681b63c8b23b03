#pragma once

#include "core/tensor.h"

namespace voxwarp {

constexpr int kCorrelationChannels = 27;

/// For each of the 27 shifts d by -1, 0 or 1 along each axis, the mean over the channels of
/// fixed(x) * moving(x + d), with zeros outside. Along i the shift changes fastest.
Tensor local_correlation(const Tensor& fixed, const Tensor& moving);

}  // namespace voxwarp
