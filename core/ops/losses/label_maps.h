// Overlap of label maps through a field, straight from their class indices: the cost is that of
// one warp however many classes there are, and no one-hot volume is made.
#pragma once

#include "core/ops/losses/overlap_score.h"
#include "core/tensor.h"

namespace voxwarp {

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
