// Elementwise arithmetic. Unless it says otherwise, an op in this folder takes activations of any
// floating type, returns their type, and records its gradient on the current tape.
#pragma once

#include <array>

#include "core/tensor.h"

namespace voxwarp {

/// a_weight * a + b_weight * b
Tensor combine(const Tensor& a, float a_weight, const Tensor& b, float b_weight);
Tensor add(const Tensor& a, const Tensor& b);
Tensor scale(const Tensor& x, float factor);

/// `total + weight * term`, where a sum that has not begun is no tensor.
Tensor add_weighted(const Tensor& total, const Tensor& term, float weight);

/// Multiplies each sample by its own factor. Both are float32; `factors` gets no gradient.
Tensor scale_samples(const Tensor& x, const Tensor& factors);
/// Multiplies the three components of a float32 field by a factor each.
Tensor scale_components(const Tensor& field, const std::array<float, 3>& factors);

/// `x` itself if it has that type already.
Tensor cast(const Tensor& x, DType dtype);

/// A float32 tensor with one value everywhere.
Tensor filled(Device& device, const Shape& shape, float value);
/// 1 where the float32 `x` lies in [low, high] and 0 elsewhere. It has no gradient.
Tensor indicator(const Tensor& x, float low, float high);
/// Channel c is 1 where the one-channel `indices` hold c + 1. It has no gradient.
Tensor one_hot(const Tensor& indices, int classes);
/// The product of two float32 tensors, without a gradient.
Tensor multiply_constants(const Tensor& a, const Tensor& b);

/// Every channel of `x` over the one of `weights`, or 0 where that is. It has no gradient.
Tensor divide_voxels(const Tensor& x, const Tensor& weights);

/// total = a + b, without a gradient. `total` may be either of them.
void add_into(const Tensor& total, const Tensor& a, const Tensor& b);

}  // namespace voxwarp
