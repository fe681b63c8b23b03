#pragma once

#include <algorithm>
#include <vector>

#include "core/config/keys.h"
#include "data/volume.h"

namespace voxwarp {

/// How an image's values are brought to the network's range (dataset.intensity).
struct IntensityScaling {
  enum class Kind { minmax, symmetric, zscore, percentiles, window };

  Kind kind = Kind::minmax;
  /// The percentiles, or the ends of the window, that become 0 and 1.
  double low = 0;
  double high = 0;

  static constexpr IntensityScaling usual_percentiles() { return {Kind::percentiles, 0.5, 99.5}; }

  /// The range of the scaled values. For zscore, which has no bounds, three standard deviations.
  ValueRange range() const;

  bool operator==(const IntensityScaling&) const = default;
};

/// The key `intensity` of `section`: a name, or a map with the name and the ends.
void describe_intensity(Keys& section, IntensityScaling& scaling);

/// The scaling worked out for one channel of one image.
struct IntensityMap {
  float origin = 0;
  float width = 1;
  /// What `origin` becomes.
  float shift = 0;
  /// The results are clipped to this. Its low end also fills the space around the image.
  ValueRange bounds;

  float operator()(float value) const {
    return std::min(std::max((value - origin) / width + shift, bounds.low), bounds.high);
  }
};

/// One for each channel.
std::vector<IntensityMap> fit_intensity_maps(const Image& image, const IntensityScaling& scaling);

}  // namespace voxwarp
