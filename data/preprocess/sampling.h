// Resamples one volume onto the network's grid, through a distortion and then a placement. A volume
// reaches half a voxel beyond its outermost centres. These loops share the cores with training, so
// they work on a row at a time, in single precision, in passes that the compiler vectorises.
#pragma once

#include <vector>

#include "data/preprocess/distortion.h"
#include "data/preprocess/placement.h"

namespace voxwarp {

/// Linearly, with the lowest scaled value outside.
Image sample_image(const Image& image, const IntensityMap& intensity, const Placement& placement,
                   const Distortion& distortion);

/// One channel, linearly. Any id of a label map counts as 1.
Image sample_soft_mask(const Image& masks, int channel, const Placement& placement,
                       const Distortion& distortion);

/// n + 1 where the nearest voxel is ids[n], and 0 elsewhere. `ids` are in rising order.
Image sample_classes(const Image& label_map, const std::vector<int>& ids,
                     const Placement& placement, const Distortion& distortion);

}  // namespace voxwarp
