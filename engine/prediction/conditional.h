// DeepReg's method `conditional`, whose network takes the moving label too, and predicts the fixed
// label in place of a transform.
#pragma once

#include "engine/prediction/registration.h"
#include "models/network.h"

namespace voxwarp {

/// Fills in `warped_label`, and `predict_mask` of a view that has its grids. `images` is the pair
/// on those grids, and `network` must outlive the result.
void predict_label(const Network& network, const Pass& pass, const PairBatch& images,
                   const Pair& pair, Registration& into);

}  // namespace voxwarp
