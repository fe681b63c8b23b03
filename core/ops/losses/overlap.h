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

// Overlap of label maps through a field, straight from their class indices: the cost is that of
// one warp however many classes there are, and no one-hot volume is made.

/// Float32 volumes of class indices: 0 for the background, then 1 to `classes`.
struct LabelMaps {
  Tensor moving;
  Tensor fixed;
  int classes = 1;
};

/// The mean over the classes of overlap_loss(fixed is c, warp(moving is c, field)), with a gradient
/// for the field.
Tensor warped_overlap_loss(const LabelMaps& maps, const Tensor& field, const OverlapScore& score);

/// One value per sample, each a mean over the classes that either side has. "Cut" masks are 1
/// where the soft ones reach 0.5.
struct LabelAgreement {
  /// Of the cut masks.
  Tensor dice_binary;
  Tensor dice_float;
  /// Voxels between the centroids of the cut masks.
  Tensor centroid_distance;
  /// The fraction of the volume in the cut masks.
  Tensor foreground_truth;
  Tensor foreground_prediction;
};

LabelAgreement measure_agreement(const LabelMaps& maps, const Tensor& field);
/// For two soft masks.
LabelAgreement measure_agreement(const Tensor& truth, const Tensor& prediction);

}  // namespace voxwarp
