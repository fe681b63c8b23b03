// Small scans with closed forms.
#pragma once

#include <functional>

#include "data/volume.h"

namespace voxwarp::test {

/// Turned by `degrees` about a skew axis, with its centre at `centre_lps`.
Grid oblique_grid(Extent extent, Vec3 spacing_mm, double degrees, Vec3 centre_lps = {});

/// Calls `visit(voxel, its place in LPS)` for every voxel.
void for_each_voxel(const Grid& grid, const std::function<void(Extent, Vec3)>& visit);

/// One channel with `value(LPS point)`.
Image volume_of(const Grid& grid, const std::function<double(Vec3)>& value);

/// Linear, so interpolation reproduces it exactly.
inline double ramp(Vec3 lps) { return 100 + dot(lps, {3, -2, 1.5}); }

/// `id` in the voxels from `first` up to, but not including, `first + side` on each axis.
void fill_cube(Image& volume, Extent first, int side, float id, int channel = 0);

}  // namespace voxwarp::test
