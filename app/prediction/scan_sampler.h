#pragma once

#include <optional>

#include "data/scan.h"
#include "data/transform/displacement_field.h"

namespace voxwarp {

/// From fixed to moving points, as a network first sees a pair: with the moving image resized to
/// the fixed shape.
data::Affine starting_alignment(const data::PairPlacement& placement);

/// A pair before and after its registration. What it refers to must outlive it.
struct RegisteredScans {
  const data::Scan& moving;
  const data::Scan& fixed;
  /// See Registration.
  data::Affine start_lps;
  /// The conditional method has no field, and gives the label on the fixed grid instead.
  const data::DisplacementField* field = nullptr;
  const data::Volume* predicted_label = nullptr;
};

/// The fixed scan, and the moving scan before and after. Each is there if it can be.
struct Stages {
  std::optional<data::Volume> fixed;
  std::optional<data::Volume> before;
  std::optional<data::Volume> after;
};

// These resample a pair on any grid in the fixed image's world, such as one slice.

data::DisplacementField sample_field(const data::DisplacementField& field, const data::Grid& grid);
/// `outside` fills the space around the moving image.
Stages sample_images(const RegisteredScans& scans, const data::Grid& grid, float outside);
/// As label maps: a stack gives 1 + the position of its highest mask, where that reaches a half.
Stages sample_labels(const RegisteredScans& scans, const data::Grid& grid);

/// `grid` with no more than `most` voxels along any axis.
data::Grid coarsened(const data::Grid& grid, int most);

}  // namespace voxwarp
