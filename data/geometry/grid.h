#pragma once

#include <string>

#include "core/shape.h"
#include "voxwarp/geometry.h"

namespace voxwarp {

/// Converts between NIfTI's world axes (right, anterior, superior) and LPS, in either direction.
inline constexpr Affine kRasToLps{Matrix3::diagonal({-1, -1, 1}), {}};

/// Whether the extents are equal and no voxel is further than `tolerance_voxels` from its twin.
bool same_grid(const Grid& a, const Grid& b, double tolerance_voxels = 1e-3);

/// Whether the axes are at right angles, up to the rounding of a header.
bool is_orthogonal(const Grid& grid);

/// `grid` itself if its axes are at right angles. Otherwise the closest grid whose axes are, with
/// the same extent, spacing and centre; ITK opens no other kind.
Grid nearest_orthogonal(const Grid& grid);

/// Another extent over the same block of space, with half-voxel centres.
Grid resized(const Grid& grid, Extent extent);

/// The same with no more than `most` voxels along any axis.
Grid coarsened(const Grid& grid, int most);

/// "35x51x33 voxels of 1 x 1 x 2.5 mm, RAS"
std::string to_string(const Grid& grid);

}  // namespace voxwarp
