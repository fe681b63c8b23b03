#pragma once

#include <optional>
#include <vector>

#include "data/volume.h"

namespace voxwarp {

struct LabelScore {
  /// The id in a label map, or the position of a mask in its stack.
  int label = 0;
  /// 2 |A and B| / (|A| + |B|); empty if neither volume has the label.
  std::optional<double> dice;
  /// The larger of the two directed 95th percentiles of the distance from one surface's voxels to
  /// the other's; empty unless both volumes have the label.
  std::optional<double> hd95_mm;
};

struct ScoringOptions {
  /// For label maps, the ids to score; by default all that occur in either.
  std::vector<int> ids;
  bool hd95 = true;
};

/// Compares two labels on the same orthogonal grid. If either is a soft mask or a stack, each
/// channel is cut at 0.5.
std::vector<LabelScore> score_labels(const Image& a, const Image& b,
                                     const ScoringOptions& options = {});

}  // namespace voxwarp
