#pragma once

#include <vector>

#include "core/ops/losses/overlap_score.h"
#include "core/tensor.h"

namespace voxwarp {

/// The overlap loss of two soft masks after both are blurred by the symmetric `taps`, averaged
/// over the channels. Only `prediction` gets a gradient.
Tensor overlap_loss(const Tensor& truth, const Tensor& prediction, const OverlapScore& score,
                    const std::vector<double>& taps = {1.0});

/// The loss for each sample, and for each sample and class its two derivatives.
struct ScoredOverlap {
  /// `sums` is float64 with I and S (see OverlapScore) for each sample and class.
  ScoredOverlap(const Tensor& sums, const OverlapScore& score, Extent extent);

  Tensor loss;
  Tensor derivatives;
};

}  // namespace voxwarp
