#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// Minus the squared correlation of two images, over the mask if there is one:
/// -(covariance^2 + 1e-5) / (product of the variances + 1e-5). Only `prediction` gets a gradient.
Tensor gncc(const Tensor& truth, const Tensor& prediction, const Tensor& mask = {});

}  // namespace voxwarp
