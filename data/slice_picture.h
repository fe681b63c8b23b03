#pragma once

#include "data/io/png.h"
#include "data/volume.h"

namespace voxwarp {

Picture blank_picture(int width, int height, int channels = 1);

/// `range.low` is 0 and `range.high` is 255.
std::uint8_t grey_level(float value, ValueRange range);

/// Slice `k` with a row for each i and a column for each j, as DeepReg shows it. One channel is
/// grey, and three are red, green and blue.
Picture slice_picture(const Image& volume, int k, ValueRange range);

}  // namespace voxwarp
