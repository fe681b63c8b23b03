#pragma once

#include "voxwarp/transform.h"

namespace voxwarp {

/// One channel of a stack of masks, as `resample` gives it. Every id of a label map counts as 1.
Image resample_mask(const Image& masks, int channel, const Transform& transform, const Grid& grid,
                    Device* device = nullptr);

}  // namespace voxwarp
