#include "data/slice_picture.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace voxwarp {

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
