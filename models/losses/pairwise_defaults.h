// The losses that suit the optimisation of one pair, whose defaults differ from training's.
#pragma once

#include <string_view>

#include "models/losses/loss.h"

namespace voxwarp {

/// That image loss, and the weight of diffusion that suits it. An unknown name is an InputError.
Losses pairwise_losses(std::string_view image_loss = "lncc");

/// The section register.loss. What a config leaves out comes from pairwise_losses(), for the first
/// image loss of the config or else of `losses`. Losses that need labels or points are refused.
void describe_pairwise(Keys& keys, Losses& losses);

}  // namespace voxwarp
