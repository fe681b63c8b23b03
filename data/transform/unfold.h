#pragma once

#include "voxwarp/image.h"

namespace voxwarp {

/// Smooths a dense field wherever one of its eight one-sided Jacobian determinants is under a
/// thirtieth of the usual determinant, until none is. The rest stays as it is, and so does a field
/// that mostly mirrors. Returns whether it changed any.
bool unfold(Image& lps_mm);

}  // namespace voxwarp
