#pragma once

#include "models/pair_batch.h"

namespace voxwarp {

/// The images and masks of `pair` on grids that are halved `times` times. An axis is not halved to
/// fewer than eight voxels.
PairBatch coarsened(PairBatch pair, int times);

}  // namespace voxwarp
