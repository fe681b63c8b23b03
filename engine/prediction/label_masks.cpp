#include "engine/prediction/label_masks.h"

#include <algorithm>

#include "data/transform/resample.h"

namespace voxwarp {

Image LabelMasks::placed(int n, const Placement& placement) const {
  if (ids_.empty()) {
    Image mask = label_.channel(n);
    for (float& value : mask.values) value = std::min(std::abs(value), 1.0F);
    return resample(mask, placement, Interpolation::linear);
  }
  Image mask = resample(label_, placement, Interpolation::nearest);
  for (float& value : mask.values) value = value == static_cast<float>(ids_[n]) ? 1 : 0;
  return mask;
}

}  // namespace voxwarp
