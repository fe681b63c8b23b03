#pragma once

#include <cstdint>

#include "core/config/options.h"

namespace voxwarp {

/// How the learning rate changes over a run (train.schedule).
struct Schedule {
  enum class Decay { constant, cosine };

  Decay decay = Decay::constant;
  /// The rate rises linearly over this many steps.
  int warmup_steps = 0;
  /// The cosine falls to `final_factor` over this many epochs, and stays there.
  int epochs = 1;
  double final_factor = 0;

  /// What multiplies the learning rate at `step`, counted from 0.
  double factor(std::int64_t step, int steps_per_epoch) const;
};

/// `epochs` is the default length of the decay.
Schedule read_schedule(const Options& schedule, int epochs);

}  // namespace voxwarp
