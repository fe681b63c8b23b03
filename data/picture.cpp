#include "data/picture.h"

#include <png.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "data/io/atomic_file.h"

namespace voxwarp {

std::string encode_png(const Picture& picture) {
  const int channels = picture.channels;
  expect((channels == 1 || channels == 3 || channels == 4) &&
             std::ssize(picture.pixels) == std::int64_t{picture.width} * picture.height * channels,
         "encode_png: {} bytes for {}x{} pixels of {} channels", picture.pixels.size(),
         picture.width, picture.height, channels);
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = picture.width;
  image.height = picture.height;
  image.format = channels == 1 ? PNG_FORMAT_GRAY : channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_RGBA;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&image, bytes.data(), &size, 0, picture.pixels.data(), 0,
                                 nullptr)) {
    throw RunError("cannot encode a picture as PNG: {}", image.message);
  }
  bytes.resize(size);
  return bytes;
}

void write_png(const std::filesystem::path& path, const Picture& picture) {
  write_file_atomically(path, encode_png(picture));
}

Picture blank_picture(int width, int height, int channels) {
  return {width, height, channels, std::vector<std::uint8_t>(Index{width} * height * channels)};
}

std::uint8_t grey_level(float value, ValueRange range) {
  const float share = (value - range.low) / (range.high - range.low);
  // The comparison is false for the NaN that an empty range gives.
  return share > 0 ? static_cast<std::uint8_t>(std::lround(255 * std::min(share, 1.0F))) : 0;
}

Picture slice_picture(const Image& volume, int k, ValueRange range) {
  const Extent extent = volume.extent();
  expect(k >= 0 && k < extent.k, "there is no slice {} in {}", k, to_string(extent));
  Picture picture = blank_picture(extent.j, extent.i, volume.channels);
  auto pixel = picture.pixels.begin();
  for (int i = 0; i < extent.i; ++i) {
    for (int j = 0; j < extent.j; ++j) {
      for (int c = 0; c < volume.channels; ++c) *pixel++ = grey_level(volume.at(i, j, k, c), range);
    }
  }
  return picture;
}

}  // namespace voxwarp
