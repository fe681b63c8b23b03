#pragma once

#include "core/ops/linear_change_kernel.h"
#include "core/tensor.h"

namespace voxwarp {

/// The theta of affine_field() for a vector of twelve parameters. The host need not wait for it.
Tensor linear_change(const Tensor& parameters, const kernels::LinearChange& change);

}  // namespace voxwarp
