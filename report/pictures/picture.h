// The contrast of pictures, and laying them out.
#pragma once

#include <string>

#include "data/slice_picture.h"

namespace voxwarp {

/// The values to show as black and white: from the 0.5th to the 99.5th percentile, so that a few
/// bright voxels do not darken a scan, or the whole range if that leaves too little of it.
ValueRange display_range(const Image& volume);

/// As grey_level() over a scan's display_range(), but for CT. Air takes up most of that range and
/// would leave soft tissue pale and flat, so CT gets a soft-tissue window, with the darkest fifth
/// of the greys kept for the lungs below it.
std::uint8_t tissue_grey_level(float value, ValueRange range);

/// Repeats or drops pixels.
Picture scaled(const Picture& picture, int width, int height);

/// Copies `part` into `canvas`, which has as many channels, with its top left corner at (x, y).
void paste(Picture& canvas, const Picture& part, int x, int y);

/// One line of white on black, centred and cut to `width`. What is not ASCII shows as `?`.
Picture text_picture(const std::string& text, int width);

}  // namespace voxwarp
