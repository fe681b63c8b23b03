#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// Restricts a dense field to cubic B-splines with control points `spacing` voxels apart, as
/// DeepReg does: it is blurred, resized to the control points, and expanded again.
Tensor through_control_points(const Tensor& field, Extent spacing);

/// `field` without its components along the axes on which `grid` has one voxel: a slice moves
/// within its plane.
Tensor in_plane(const Tensor& field, Extent grid);

}  // namespace voxwarp
