// Resamples one volume onto the network's grid, through a distortion and then a placement. A volume
// reaches half a voxel beyond its outermost centres. These loops share the cores with training, so
// they work on a row at a time, in single precision, in passes that the compiler vectorises.
#pragma once

#include <vector>

#include "data/preprocess/distortion.h"
#include "data/preprocess/placement.h"

namespace voxwarp::data {

/// Linearly, with the lowest scaled value outside.
Volume sample_image(const Volume& image, const IntensityMap& intensity, const Placement& placement,
                    const Distortion& distortion);

/// One channel, linearly. Any id of a label map counts as 1.
Volume sample_soft_mask(const Volume& masks, int channel, const Placement& placement,
                        const Distortion& distortion);

/// n + 1 where the nearest voxel is ids[n], and 0 elsewhere. `ids` are in rising order.
Volume sample_classes(const Volume& label_map, const std::vector<int>& ids,
                      const Placement& placement, const Distortion& distortion);

}  // namespace voxwarp::data
