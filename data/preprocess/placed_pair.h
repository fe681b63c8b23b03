#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/preprocess/augmentation.h"
#include "data/preprocess/placement.h"

namespace voxwarp {

/// A scan as the network sees it. Each volume has as its grid the placement, moved by the affine
/// part of any distortion.
struct PlacedScan {
  std::string name;
  Image image;
  /// See LabelKind. A scan of a labelled split may have none.
  std::optional<Image> label;
  /// 1 where included, 0 elsewhere.
  std::optional<Image> mask;
  /// In network voxels. If both scans of a pair have points, they match by position.
  std::vector<Vec3> points;

  const Placement& placement() const { return image.grid; }
};

struct PlacedPair {
  PlacedScan moving;
  PlacedScan fixed;

  PairPlacement placement() const { return {moving.placement(), fixed.placement()}; }
};

struct PlacingOptions {
  /// Which mask of a stack is placed.
  int label_index = 0;
  /// See place_grids.
  std::optional<Affine> fixed_to_moving_lps;
  /// Where the volumes are resampled; without one, on the calling thread's share of the CPU.
  Device* device = nullptr;
};

/// Resamples each volume of a scan once, through `distortion` and then `placement`.
PlacedScan place_scan(const Scan& scan, const std::vector<IntensityMap>& intensities,
                      const Placement& placement, const Preprocessing& preprocessing,
                      int label_index, const Distortion& distortion, Device* device = nullptr);

/// Preprocesses one pair. Labels are placed only if `preprocessing` has
/// classes; where it expects masks, a label map counts as the mask of its nonzero voxels.
PlacedPair place_pair(const Scan& moving, const Scan& fixed, const Preprocessing& preprocessing,
                      const PlacingOptions& options = {});

/// Warns if a scan's spacing, size or intensities are unlike those of the training images.
void warn_if_unlike_training(const Scan& scan, const Preprocessing& preprocessing);

}  // namespace voxwarp
