#pragma once

#include "voxwarp/registration.h"

namespace voxwarp {

/// How far `transform` is likely to be off at each voxel of the fixed scan, in millimetres. It
/// grows where a registration the other way round would still move, where the transform bends
/// sharply, and where the scans' detail
/// disagrees or there is none.
Image expected_error_mm(const Pair& pair, const Transform& transform, Device& device);

}  // namespace voxwarp
