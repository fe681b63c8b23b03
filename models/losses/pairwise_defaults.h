// The losses that suit the optimisation of one pair, whose defaults differ from training's.
#pragma once

#include "models/losses/loss.h"

namespace voxwarp {

/// The section register.loss. What a config leaves out comes from pairwise_losses(), for the first
/// image loss of the config or else of `losses`. Losses that need labels or points are refused.
void describe_pairwise(Keys& keys, Losses& losses);

}  // namespace voxwarp
