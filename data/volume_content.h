// What a volume holds, judged by its values, since few files say.
#pragma once

#include "voxwarp/image.h"

namespace voxwarp {

/// What surrounds the subject: air (-1000) if that channel is in Hounsfield units, and otherwise 0.
float background_of(const Image& image, int channel = 0);

/// Whether its values are the ids of regions, and not intensities that happen to be whole numbers.
bool looks_like_labels(const Image& image);

}  // namespace voxwarp
