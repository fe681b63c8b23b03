#pragma once

#include <string>

#include "data/geometry/affine.h"

namespace voxwarp::data {

/// A block of voxels and where it lies in the world. The map may be oblique or sheared.
struct Grid {
  Extent extent;
  Affine voxel_to_lps;

  Affine lps_to_voxel() const { return voxel_to_lps.inverse(); }
  Vec3 spacing_mm() const;
  Vec3 centre_voxel() const { return 0.5 * (Vec3::of(extent) - Vec3::all(1)); }
  Vec3 centre_lps() const { return voxel_to_lps(centre_voxel()); }
  /// ITK's rule: the grid reaches half a voxel beyond its outermost centres.
  bool contains_voxel(const Vec3& at) const {
    return at.x >= -0.5 && at.x < extent.i - 0.5 && at.y >= -0.5 && at.y < extent.j - 0.5 &&
           at.z >= -0.5 && at.z < extent.k - 0.5;
  }
};

/// Whether the extents are equal and no voxel is further than `tolerance_voxels` from its twin.
bool same_grid(const Grid& a, const Grid& b, double tolerance_voxels = 1e-3);

/// Whether the axes are at right angles, up to the rounding of a header.
bool is_orthogonal(const Grid& grid);

/// `grid` itself if its axes are at right angles. Otherwise the closest grid whose axes are, with
/// the same extent, spacing and centre; ITK opens no other kind.
Grid nearest_orthogonal(const Grid& grid);

/// Another extent over the same block of space, with half-voxel centres.
Grid resized(const Grid& grid, Extent extent);

/// "35x51x33 voxels of 1 x 1 x 2.5 mm, RAS"
std::string to_string(const Grid& grid);

}  // namespace voxwarp::data
