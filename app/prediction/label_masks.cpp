#include "app/prediction/label_masks.h"

#include <algorithm>

#include "data/transform/resample.h"

namespace voxwarp {

data::Volume LabelMasks::placed(int n, const data::Placement& placement) const {
  data::Volume mask = label_.channel(ids_.empty() ? n : 0);
  for (float& value : mask.values) {
    value = ids_.empty() ? std::clamp(value, 0.0F, 1.0F)
                         : static_cast<float>(value == static_cast<float>(ids_[n]));
  }
  return data::resample(mask, placement, data::Interpolation::linear);
}

}  // namespace voxwarp
