#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "data/volume.h"

namespace voxwarp {

/// Rows from the top, with 1 (grey), 3 (RGB) or 4 (RGBA) bytes for each pixel.
struct Picture {
  int width = 0;
  int height = 0;
  int channels = 1;
  std::vector<std::uint8_t> pixels;
};

/// The bytes of a PNG file.
std::string encode_png(const Picture& picture);

/// Writes atomically, and makes the missing folders.
void write_png(const std::filesystem::path& path, const Picture& picture);

Picture blank_picture(int width, int height, int channels = 1);

/// `range.low` is 0 and `range.high` is 255.
std::uint8_t grey_level(float value, ValueRange range);

/// Slice `k` with a row for each i and a column for each j, as DeepReg shows it. One channel is
/// grey, and three are red, green and blue.
Picture slice_picture(const Image& volume, int k, ValueRange range);

}  // namespace voxwarp
