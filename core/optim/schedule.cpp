#include "core/optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace voxwarp {

double Schedule::factor(std::int64_t step, int steps_per_epoch) const {
  const auto at = static_cast<double>(step);
  const double warmth = std::min(1.0, (at + 1) / std::max(warmup_steps, 1));
  if (decay == Decay::constant) return warmth;
  const double done = std::min(1.0, at / epochs.value_or(1) / steps_per_epoch);
  return warmth * std::lerp(final_factor, 1.0, (1 + std::cos(std::numbers::pi * done)) / 2);
}

void describe(Keys& keys, Schedule& schedule, int epochs_of_run) {
  keys.one_of("name", schedule.decay, {"constant", "cosine"});
  keys.at_least("warmup_steps", schedule.warmup_steps, 0);
  if (schedule.decay == Schedule::Decay::constant) return;
  if (!schedule.epochs) schedule.epochs = epochs_of_run;
  keys.at_least("epochs", *schedule.epochs, 1);
  keys.fraction("final_factor", schedule.final_factor);
}

}  // namespace voxwarp
