#pragma once

#include "core/ops/arithmetic.h"

namespace voxwarp {

/// `field` without its components along the axes on which `grid` has one voxel: a slice moves
/// within its plane.
inline Tensor in_plane(const Tensor& field, Extent grid) {
  if (grid.i > 1 && grid.j > 1 && grid.k > 1) return field;
  const auto moves = [](int voxels) { return voxels > 1 ? 1.0F : 0.0F; };
  return scale_components(field, {moves(grid.i), moves(grid.j), moves(grid.k)});
}

}  // namespace voxwarp
