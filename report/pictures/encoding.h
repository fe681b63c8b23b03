// GIF and JPEG. PNG is in data/io/png.h.
#pragma once

#include <functional>
#include <string>

#include "data/io/png.h"

namespace voxwarp {

/// The bytes of a looping GIF of `frames` grey pictures of one size.
std::string encode_gif(int frames, const std::function<Picture(int)>& draw_frame,
                       int milliseconds_per_frame);

/// The bytes of a JPEG of a grey or RGB picture, at a quality from 1 to 100.
std::string encode_jpeg(const Picture& picture, int quality);

}  // namespace voxwarp
