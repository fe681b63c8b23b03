#pragma once

#include <optional>

#include "core/random.h"
#include "voxwarp/transform.h"

namespace voxwarp {

/// What augmentation does to one scan: network voxel p shows what lay at affine(p + u(p)). The
/// default changes nothing.
struct Distortion {
  Affine affine;
  /// u, on a grid whose world is the network's voxels.
  std::optional<Image> field;
  /// The power to which intensities are raised, as fractions of their range.
  double gamma = 1;

  /// Adds normal displacements to u, on control points that are stretched over a grid of `shape`.
  void bend(Extent control_points, Extent shape, const Vec3& deviation, RandomStream& random);
  /// In network voxels.
  Transform transform() const;
};

}  // namespace voxwarp
