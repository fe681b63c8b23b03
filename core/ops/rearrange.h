// Ops that join and split tensors along their channels or samples.
#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// The channels of `a`, then those of `b`.
Tensor join_channels(const Tensor& a, const Tensor& b);
/// Channels [first, first + count).
Tensor slice_channels(const Tensor& x, int first, int count);
/// The first half of the channels plus the second half.
Tensor sum_channel_halves(const Tensor& x);

/// The samples of `a`, then those of `b`.
Tensor join_samples(const Tensor& a, const Tensor& b);
/// Samples [first, first + count), sharing the elements.
Tensor slice_samples(const Tensor& x, int first, int count);
/// The second half of the samples, then the first.
Tensor swap_sample_halves(const Tensor& x);

}  // namespace voxwarp
