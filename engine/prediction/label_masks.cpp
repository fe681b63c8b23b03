#include "engine/prediction/label_masks.h"

#include "data/transform/grid_transform.h"

namespace voxwarp {

Image LabelMasks::placed(int n, const Placement& placement) const {
  if (ids_.empty()) {
    return resample_mask(label_, n, {}, placement);
  }
  Image mask = resample(label_, {}, placement, {Interpolation::nearest});
  for (float& value : mask.values) value = value == static_cast<float>(ids_[n]) ? 1 : 0;
  return mask;
}

}  // namespace voxwarp
