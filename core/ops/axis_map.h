// Separable linear maps: one banded matrix along each axis. Blurs, resizing and B-splines are all
// of this kind, and the gradient is the transposed matrices, so it is a gather like the map itself.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/ops/axis_matrix.h"
#include "core/tensor.h"

namespace voxwarp {

/// Maps `x` by `matrix_of(axis)` along each axis. The matrices are made once for each device,
/// `name` and extent of `x`, so the name must spell out everything else that they depend on.
Tensor map_axes(const Tensor& x, const std::string& name,
                const std::function<AxisMatrix(int axis)>& matrix_of);

/// The same AxisMatrix::filter along all three axes.
Tensor filter(const Tensor& x, const std::vector<double>& taps);

/// Trilinear, with voxel centres at half-integers; `x` itself if the extent is the same.
Tensor resize(const Tensor& x, Extent extent);
Tensor resize_nearest(const Tensor& x, Extent extent);
/// Resizes a displacement field and converts its values to voxels of the new grid.
Tensor resize_field(const Tensor& field, Extent extent);

/// Bytes that differ for different taps, for the name of a map.
std::string name_of_taps(const std::vector<double>& taps);

}  // namespace voxwarp
