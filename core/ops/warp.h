// Sampling through displacement fields. A field is float32 with the components (i, j, k), in
// voxels of the volume that it looks into, and a zero field is the identity.
#pragma once

#include "core/ops/trilinear.h"
#include "core/tensor.h"

namespace voxwarp {

/// out(x) = volume(x + field(x)), trilinear, on the field's grid. The grids may differ.
Tensor warp(const Tensor& volume, const Tensor& field, Outside outside);

/// The field that moves by `first` and then by `second`: first(x) + second(x + first(x)).
Tensor compose(const Tensor& first, const Tensor& second);

/// The displacement after unit time in a stationary velocity field, by scaling and squaring.
Tensor integrate(const Tensor& velocity, int squarings);

/// The displacement field of one affine map for each sample. `theta` holds 12 float32 values per
/// sample, a row-major 4x3 matrix that takes the row vector (i, j, k, 1) to the sampled position.
Tensor affine_field(const Tensor& theta, Extent extent);

}  // namespace voxwarp
