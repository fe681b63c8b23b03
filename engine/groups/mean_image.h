#pragma once

#include <cmath>
#include <vector>

#include "voxwarp/image.h"

namespace voxwarp {

/// Of each voxel, over the images that are not NaN there.
class MeanImage {
 public:
  /// It is divided by `gain` first.
  void add(const Image& image, float gain = 1) {
    if (counts_.empty()) sum_ = Image::filled(image.grid, 0, image.channels);
    counts_.resize(image.values.size());
    for (std::size_t n = 0; n < counts_.size(); ++n) {
      if (std::isnan(image.values[n])) continue;
      sum_.values[n] += image.values[n] / gain;
      ++counts_[n];
    }
  }
  /// The mean of all but `image`, which was added with that `gain`. NaN where no other reaches.
  Image without(Image image, float gain) const {
    for (std::size_t n = 0; n < counts_.size(); ++n) {
      float& value = image.values[n];
      const float others = counts_[n] - (std::isnan(value) ? 0.0F : 1.0F);
      value = others > 0 ? (sum_.values[n] - (std::isnan(value) ? 0 : value / gain)) / others : NAN;
    }
    return image;
  }
  const std::vector<float>& counts() const { return counts_; }
  /// Where there is none, the lowest of the rest.
  Image mean() const {
    Image mean = sum_;
    float lowest = HUGE_VALF;
    for (std::size_t n = 0; n < counts_.size(); ++n)
      lowest = std::fmin(lowest, mean.values[n] /= counts_[n]);
    for (float& value : mean.values) value = std::isnan(value) ? lowest : value;
    return mean;
  }

 private:
  Image sum_;
  std::vector<float> counts_;
};

}  // namespace voxwarp
