#pragma once

#include "core/ops/warp_kernel.h"
#include "core/tensor.h"

namespace voxwarp::cpu {

/// The gradient of a warp with respect to its volume. Each thread owns planes of the volume and
/// adds what falls into them in the order of the field's voxels, so it needs neither atomics nor
/// fixed point. Returns false, with nothing done, for a type or a shape that it does not cover.
bool scatter_warp_gradient(const kernels::Sampling& sampling, const Tensor& out_gradient,
                           const Tensor& gradient);

}  // namespace voxwarp::cpu
