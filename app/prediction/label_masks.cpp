#include "app/prediction/label_masks.h"

#include <algorithm>

#include "data/transform/resample.h"

namespace voxwarp {

data::Volume LabelMasks::placed(int n, const data::Placement& placement) const {
  if (ids_.empty()) {
    data::Volume mask = label_.channel(n);
    for (float& value : mask.values) value = std::min(std::abs(value), 1.0F);
    return resample(mask, placement, data::Interpolation::linear);
  }
  data::Volume mask = resample(label_, placement, data::Interpolation::nearest);
  for (float& value : mask.values) value = value == static_cast<float>(ids_[n]) ? 1 : 0;
  return mask;
}

}  // namespace voxwarp
