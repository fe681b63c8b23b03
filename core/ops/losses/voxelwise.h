// Losses that compare each voxel by itself. Only `prediction` gets a gradient.
#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// The mean of (truth - prediction)^2, weighted by `mask` if there is one.
Tensor mean_squared_difference(const Tensor& truth, const Tensor& prediction,
                               const Tensor& mask = {});

struct CrossEntropyOptions {
  float background_weight = 0;
  float smooth = 1e-5F;
};

/// -mean((1 - w) t log(p + smooth) + w (1 - t) log(1 - p + smooth)), with w the background weight.
Tensor cross_entropy(const Tensor& truth, const Tensor& prediction,
                     const CrossEntropyOptions& options);

}  // namespace voxwarp
