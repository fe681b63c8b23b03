// The transform that leaves the program. The loops here use the calling thread's parallel_for.
#pragma once

#include <span>
#include <vector>

#include "data/preprocess/placement.h"
#include "data/volume.h"

namespace voxwarp {

/// ITK's displacement field: a point x of the fixed image matches the point x + u(x) of the moving
/// image, in LPS millimetres.
struct DisplacementField {
  /// Three channels.
  Image lps_mm;

  const Grid& grid() const { return lps_mm.grid; }
  /// x + u(x), with u interpolated linearly. As in ITK, u is zero outside the grid.
  Vec3 operator()(const Vec3& fixed_lps) const;
};

/// The whole transform of a pair on `fixed_grid`, or on the nearest orthogonal grid if that is
/// sheared. `network_field` holds (i, j, k) displacements for each voxel p of the fixed placement,
/// such that p + u(p) is a voxel of the moving placement. Beyond the placement it keeps its border
/// values. An empty `network_field` is zero, which gives the pre-alignment alone.
DisplacementField compose_field(std::span<const float> network_field,
                                const PairPlacement& placement, const Grid& fixed_grid);

/// The field on `moving_grid` (made orthogonal) that takes moving points back to fixed ones.
DisplacementField invert_field(const DisplacementField& field, const Grid& moving_grid);

/// The fixed points that `field` takes to these moving points. Beyond its grid, the field is
/// continued by the affine map that fits it best.
std::vector<Vec3> carry_to_fixed(const DisplacementField& field,
                                 const std::vector<Vec3>& moving_points_lps);

/// The mean distance between x and inverse(field(x)), over the voxels x that land on the inverse's
/// grid, in voxels of `field`. NaN if none does.
double inverse_residual_voxels(const DisplacementField& field, const DisplacementField& inverse);

}  // namespace voxwarp
