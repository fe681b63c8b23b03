#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// The displacement field of one affine map for each sample. `theta` holds 12 float32 values per
/// sample, a row-major 4x3 matrix that takes the row vector (i, j, k, 1) to the sampled position.
Tensor affine_field(const Tensor& theta, Extent extent);

}  // namespace voxwarp
