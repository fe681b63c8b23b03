#include "core/optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace voxwarp {

double Schedule::factor(std::int64_t step, int steps_per_epoch) const {
  const auto at = static_cast<double>(step);
  const double warmth = std::min(1.0, (at + 1) / std::max(warmup_steps, 1));
  if (decay == Decay::constant) return warmth;
  const double done = std::min(1.0, at / epochs / steps_per_epoch);
  return warmth * std::lerp(final_factor, 1.0, (1 + std::cos(std::numbers::pi * done)) / 2);
}

Schedule read_schedule(const Options& schedule, int epochs) {
  using Decay = Schedule::Decay;
  Schedule result;
  result.decay = schedule.choice<Decay>(
      "name", {{"constant", Decay::constant}, {"cosine", Decay::cosine}}, "constant");
  result.warmup_steps = schedule.at_least("warmup_steps", 0, 0);
  if (result.decay == Decay::cosine) {
    result.epochs = schedule.at_least("epochs", 1, epochs);
    result.final_factor = schedule.fraction("final_factor", 0);
  }
  return result;
}

}  // namespace voxwarp
