#pragma once

#include <cstdint>
#include <optional>

#include "core/config/keys.h"

namespace voxwarp {

/// How the learning rate changes over a run (train.schedule).
struct Schedule {
  enum class Decay { constant, cosine };

  Decay decay = Decay::constant;
  /// The rate rises linearly over this many steps.
  int warmup_steps = 0;
  /// The cosine falls to `final_factor` over this many epochs, and stays there. describe() gives it
  /// the run's length if it has none, and outside a run it takes one epoch.
  std::optional<int> epochs;
  double final_factor = 0;

  /// What multiplies the learning rate at `step`, counted from 0.
  double factor(std::int64_t step, int steps_per_epoch) const;
};

void describe(Keys& keys, Schedule& schedule, int epochs_of_run);

}  // namespace voxwarp
