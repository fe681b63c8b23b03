// The grids on which one pair is optimised.
#pragma once

#include <vector>

#include "data/preprocess/placed_pair.h"

namespace voxwarp {

/// Covers the same block of space as `grid`, with voxels of about `spacing_mm` along every axis. An
/// InputError if that takes more voxels than can be optimised.
Grid at_spacing(const Grid& grid, double spacing_mm);

/// The scan's own mean spacing, or a wider one if it would have more than `most_voxels`.
double spacing_for(const Grid& grid, double most_voxels);

/// The scaled image, with a mask of where the scan has voxels that its own mask includes.
PlacedScan place_for_optimising(const Scan& scan, const Placement& placement,
                                const IntensityScaling& intensity);

/// The 12 values that affine_field() takes.
std::vector<float> theta_of(const Affine& voxel_to_voxel);

}  // namespace voxwarp
