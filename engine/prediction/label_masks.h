#pragma once

#include <vector>

#include "data/preprocess/placement.h"
#include "data/volume.h"

namespace voxwarp {

/// A label seen as a list of masks: one for each of `ids` in a label map, or with no `ids` one for
/// each channel. The label must outlive this.
class LabelMasks {
 public:
  LabelMasks(const Image& label, std::vector<int> ids) : label_(label), ids_(std::move(ids)) {}

  int count() const { return ids_.empty() ? label_.channels : static_cast<int>(ids_.size()); }
  /// Mask `n` with values in [0, 1], placed as in training: an id by nearest neighbour, and a
  /// channel linearly.
  Image placed(int n, const Placement& placement) const;

 private:
  const Image& label_;
  std::vector<int> ids_;
};

}  // namespace voxwarp
