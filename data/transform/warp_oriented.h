#pragma once

#include "voxwarp/transform.h"

namespace voxwarp {

/// warp_image() for LPS vectors (three channels) or tensors (six: see OrientedVolume), which also
/// turns each with the tissue and keeps its size. Unless asked otherwise, unit vectors are not
/// blended: they stand for axes, whose signs mean nothing.
Image warp_oriented(const Image& image, const Transform& transform, const Grid& grid,
                    std::optional<Interpolation> interpolation);

}  // namespace voxwarp
