#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// The probabilities of the foreground classes from their float32 logits, one for each channel,
/// where the background's logit is zero. With one channel this is the sigmoid.
Tensor foreground_softmax(const Tensor& logits);

/// Channel c is 1 where the one-channel `indices` hold c + 1. It has no gradient.
Tensor one_hot(const Tensor& indices, int classes);

}  // namespace voxwarp
