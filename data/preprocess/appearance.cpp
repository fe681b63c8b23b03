#include "data/preprocess/appearance.h"

#include <algorithm>
#include <cmath>

#include "data/geometry/grid.h"
#include "voxwarp/transform.h"

namespace voxwarp {
namespace {

void scale_classes(Image& image, const Image& classes, const std::vector<float>& gains) {
  for (std::size_t voxel = 0; voxel < classes.values.size(); ++voxel) {
    const auto index = static_cast<std::size_t>(classes.values[voxel]);
    for (int c = 0; index > 0 && c < image.channels; ++c)
      image.values[voxel * image.channels + c] *= gains[index % gains.size()];
  }
}

void follow_curve(Image& image, const std::vector<float>& curve, bool keeps_background) {
  const int pieces = static_cast<int>(curve.size()) - 1;
  for (float& value : image.values) {
    if (keeps_background && value <= 0) continue;
    const float at = std::min(value, 1.0F) * static_cast<float>(pieces);
    const int piece = std::clamp(static_cast<int>(at), 0, pieces - 1);
    value = curve[piece] + (at - static_cast<float>(piece)) * (curve[piece + 1] - curve[piece]);
  }
}

/// The two outermost slices stay as they are.
void blur_along(Image& image, int axis, float weight) {
  const std::vector<float> sharp = image.values;
  const Index step = image.extent().stride(axis) * image.channels;
  const Index block = step * image.extent()[axis];
  for (Index first = 0; first < std::ssize(sharp); first += block) {
    for (Index n = first + step; n < first + block - step; ++n)
      image.values[n] += weight * (sharp[n - step] - 2 * sharp[n] + sharp[n + step]);
  }
}

void apply_gain(Image& image, Image log_gain) {
  for (float& value : log_gain.values) value = std::exp(value);
  const Grid voxels{image.extent(), {}};
  log_gain.grid = resized(voxels, log_gain.extent());
  const Image gain = resample(log_gain, {}, voxels, {.fill = 1});
  for (int c = 0; c < image.channels; ++c) {
    for (std::size_t n = 0; n < gain.values.size(); ++n)
      image.values[n * image.channels + c] *= gain.values[n];
  }
}

/// A RandomStream's draw for each voxel would take longer than all the rest of loading a scan, so
/// this is Knuth's linear congruential generator.
void add_noise(Image& image, float deviation, std::uint64_t state) {
  const float scale = deviation * std::sqrt(12.0F) / 0x1p24F;
  for (float& value : image.values) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    value += scale * (static_cast<float>(static_cast<std::int32_t>(state >> 40)) - 0x1p23F);
  }
}

}  // namespace

Image with_appearance(const Image& image, ValueRange range, const Image* classes,
                      const std::vector<std::uint8_t>& is_padding, const Appearance& appearance) {
  const float width = range.high - range.low;
  Image seen = image;
  if (!(width > 0)) return seen;
  for (float& value : seen.values) value = (value - range.low) / width;
  if (classes != nullptr && !appearance.class_gains.empty())
    scale_classes(seen, *classes, appearance.class_gains);
  if (!appearance.curve.empty()) follow_curve(seen, appearance.curve, appearance.keeps_background);
  for (int axis = 0; axis < 3; ++axis) {
    if (appearance.blur[axis] > 0)
      blur_along(seen, axis, static_cast<float>(appearance.blur[axis]));
  }
  if (appearance.log_gain) apply_gain(seen, *appearance.log_gain);
  if (appearance.noise > 0) add_noise(seen, appearance.noise, appearance.noise_seed);
  for (std::size_t n = 0; n < seen.values.size(); ++n) {
    const float fraction = std::clamp(seen.values[n], 0.0F, 1.0F);
    seen.values[n] = is_padding[n] != 0 ? image.values[n] : range.low + width * fraction;
  }
  return seen;
}

}  // namespace voxwarp
