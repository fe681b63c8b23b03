// DeepReg's dense displacement fields: 4D files of (i, j, k) displacements in voxels, which take
// the voxel p of the field to the voxel p + ddf(p) of the moving image.
#pragma once

#include <filesystem>

#include "voxwarp/image.h"

namespace voxwarp {

/// An ITK transform, whose vectors are millimetres, is refused. DeepReg gives a field no geometry;
/// such a field is laid on `image_grid`, the grid of the moving image.
Image read_ddf(const std::filesystem::path& path, const Grid& image_grid);

/// The field in millimetres that `ddf` describes for a moving image on `image_grid`.
Image ddf_to_field(const Image& ddf, const Grid& image_grid);

/// `volume` with one more voxel of zeros on every side. Resampling that makes it fade out over one
/// voxel, as it does in a network's warp.
Image with_border(const Image& volume, float fill = 0);

}  // namespace voxwarp
