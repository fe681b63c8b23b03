#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// Restricts a dense field to cubic B-splines with control points `spacing` voxels apart, as
/// DeepReg does: it is blurred, resized to the control points, and expanded again.
Tensor through_control_points(const Tensor& field, Extent spacing);

}  // namespace voxwarp
