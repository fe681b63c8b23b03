// What the commands and the Python package need around warp_image().
#pragma once

#include <string_view>

#include "data/io/volume_file.h"
#include "voxwarp/transform.h"

namespace voxwarp {

inline bool keeps_ids(Interpolation interpolation) {
  return interpolation == Interpolation::nearest || interpolation == Interpolation::label;
}

/// The one that was asked for, or else the one that suits the values. The log says so if they are
/// taken for labels. Unless it keeps ids, `image` is left with plain values and no large ids.
Interpolation choose_interpolation(Image& image, std::optional<Interpolation> asked,
                                   std::string_view name);

/// For each voxel of `grid`, whether it misses a field of the chain that is zero beyond its own
/// grid. Empty if there is no such field.
std::vector<bool> voxels_beyond_fields(const Transform& transform, const Grid& grid,
                                       Device* device = nullptr);

/// Names the ids that `label` has and `warped` lacks.
void warn_of_lost_ids(const Image& label, const Image& warped, std::string_view name);

}  // namespace voxwarp
