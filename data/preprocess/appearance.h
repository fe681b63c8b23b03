// Augmentation of what a network sees of a scan. The losses still get the scan's own intensities,
// so an image loss keeps its meaning however strange the picture becomes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/device.h"
#include "core/shape.h"
#include "data/volume.h"

namespace voxwarp {

/// Intensities are fractions of their range here. The parts apply in this order, and the default
/// changes nothing.
struct Appearance {
  /// A factor for each class of the label, which takes the entry at its index modulo their number.
  std::vector<float> class_gains;
  /// What equally spaced intensities from 0 to 1 become; empty to keep them.
  std::vector<float> curve;
  /// Whether the lowest intensity stays, as the background of a masked scan would.
  bool keeps_background = false;
  /// The weight of each neighbour along each axis, up to a third.
  Vec3 blur;
  /// The logarithm of a gain, on control points that are stretched over the grid.
  std::optional<Image> log_gain;
  /// The standard deviation of uniform noise.
  float noise = 0;
  std::uint64_t noise_seed = 0;

  bool changes_anything() const {
    return !class_gains.empty() || !curve.empty() || blur != Vec3{} || log_gain || noise > 0;
  }
};

/// Addresses in a device's memory.
struct AppearanceVolumes {
  Shape shape;
  const float* image;
  /// Class indices, or null.
  const float* classes;
  /// Values at which it is set lie beyond the scan, and stay as they are.
  const std::uint8_t* is_padding;
  float* seen;
};

/// Fills `seen` from an image with values in `range`. For `device`, see device_or_host.
void change_appearance(const AppearanceVolumes& volumes, ValueRange range,
                       const Appearance& appearance, Device* device);

}  // namespace voxwarp
