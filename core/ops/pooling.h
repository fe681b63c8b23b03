#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// The maximum of each 2x2x2 block; an odd axis ends in a thinner block. Of equal values, the first
/// in the order of (i, j, k) gets the gradient.
Tensor max_pool(const Tensor& x);

}  // namespace voxwarp
