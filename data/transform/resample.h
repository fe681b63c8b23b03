// Resampling as ITK's ResampleImageFilter does it: a volume reaches half a voxel beyond its
// outermost centres, and is `outside` from there on. Uses the calling thread's parallel_for.
#pragma once

#include "data/transform/displacement_field.h"

namespace voxwarp {

enum class Interpolation { linear, nearest };

/// Every channel of `moving`, on the field's grid.
Image warp_volume(const Image& moving, const DisplacementField& field, Interpolation interpolation,
                  float outside = 0);

/// Every channel of `volume` on `grid`. `grid_to_volume_lps` maps the one world to the other.
Image resample(const Image& volume, const Grid& grid, Interpolation interpolation,
               const Affine& grid_to_volume_lps = {}, float outside = 0);

}  // namespace voxwarp
