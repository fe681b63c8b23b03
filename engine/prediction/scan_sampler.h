#pragma once

#include <optional>

#include "data/preprocess/placement.h"
#include "voxwarp/transform.h"

namespace voxwarp {

/// From fixed to moving points, as a network first sees a pair: with the moving image resized to
/// the fixed shape.
Affine starting_alignment(const PairPlacement& placement);

/// A pair before and after its registration. What it refers to must outlive it.
struct RegisteredScans {
  const Scan& moving;
  const Scan& fixed;
  /// See Registration.
  Affine start_lps;
  /// The conditional method has no field, and gives the label on the fixed grid instead.
  const Transform* field = nullptr;
  const Image* predicted_label = nullptr;
};

/// The fixed scan, and the moving scan before and after. Each is there if it can be.
struct Stages {
  std::optional<Image> fixed;
  std::optional<Image> before;
  std::optional<Image> after;
};

// These resample a pair on any grid in the fixed image's world, such as one slice.

/// `outside` fills the space around the moving image.
Stages sample_images(const RegisteredScans& scans, const Grid& grid, float outside);
/// As label maps: a stack gives 1 + the position of its highest mask, where that reaches a half.
Stages sample_labels(const RegisteredScans& scans, const Grid& grid);

/// `grid` with no more than `most` voxels along any axis.
Grid coarsened(const Grid& grid, int most);

}  // namespace voxwarp
