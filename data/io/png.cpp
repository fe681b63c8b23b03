#include "data/io/png.h"

#include <png.h>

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

}  // namespace voxwarp
