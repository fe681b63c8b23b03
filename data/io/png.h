#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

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

}  // namespace voxwarp
