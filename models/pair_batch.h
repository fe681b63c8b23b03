#pragma once

#include <array>

#include "core/tensor.h"

namespace voxwarp {

/// One side of a batch of pairs, on the network's grid, in float32. All but the image are optional.
struct ScanBatch {
  Tensor image;
  /// See LabelSetup.
  Tensor label;
  /// With `label`: 1 for each sample that has one, and 0 for the others.
  Tensor has_label;
  /// 1 where included, 0 elsewhere.
  Tensor mask;
  /// Landmarks as a field on a grid of one row: point p is at voxel (p, 0, 0) plus its vector. So
  /// warping a volume by it samples the volume at the points.
  Tensor points;
  /// With `points`: 0 where a sample's row is only padding.
  Tensor has_point;
  /// What a network gets in place of `image`, which the losses keep.
  Tensor seen;
  /// One value for each sample and class: 0 where the scan leaves that class undrawn.
  Tensor drawn;
  /// For a Segmenter with a DetailNet: what it sees of a block of the grid, at its finer
  /// resolution, and the label there. The block's first voxel is a field of one voxel.
  Tensor patch;
  Tensor patch_label;
  Tensor patch_corner;
};

inline constexpr std::array kScanBatchParts{
    &ScanBatch::image,  &ScanBatch::label,       &ScanBatch::has_label,   &ScanBatch::mask,
    &ScanBatch::points, &ScanBatch::has_point,   &ScanBatch::seen,        &ScanBatch::drawn,
    &ScanBatch::patch,  &ScanBatch::patch_label, &ScanBatch::patch_corner};

struct PairBatch {
  ScanBatch moving;
  ScanBatch fixed;
  /// Whether the second half of the samples is the first with moving and fixed exchanged.
  bool is_mirrored = false;

  int size() const { return fixed.image.batch(); }
};

/// Each pair in both directions. Moving and fixed must have the same shape.
PairBatch mirrored(const PairBatch& batch);

/// What label volumes hold.
struct LabelSetup {
  /// Of the foreground; 0 for data without labels.
  int classes = 0;
  /// Class indices from 0 (background) to `classes`, rather than one soft mask in [0, 1].
  bool holds_indices = false;
};

/// What a network and its losses need to know of the data.
struct DataSetup {
  Extent moving_extent;
  Extent fixed_extent;
  LabelSetup labels;
  /// The range of the images' values.
  float lowest_intensity = 0;
  float highest_intensity = 1;
  /// Of each image.
  int channels = 1;
};

}  // namespace voxwarp
