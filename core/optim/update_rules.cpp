#include "core/optim/update_rules.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace voxwarp {
namespace {

using Names = std::vector<std::string>;

void describe_decay_rate(Keys& keys, std::string_view key, double& rate) {
  keys.fraction(key, rate);
  if (rate == 1) keys.reject(key, "expected a number below 1");
}

void describe_own(Keys& keys, Adam& adam) {
  describe_decay_rate(keys, "beta_1", adam.beta_1);
  describe_decay_rate(keys, "beta_2", adam.beta_2);
  keys.positive("epsilon", adam.epsilon);
  keys.value("amsgrad", adam.amsgrad);
}

void describe_own(Keys& keys, AdamW& adam) {
  describe_own(keys, static_cast<Adam&>(adam));
  keys.at_least("weight_decay", adam.weight_decay, 0.0);
}

void describe_own(Keys& keys, Sgd& sgd) {
  keys.fraction("momentum", sgd.momentum);
  keys.value("nesterov", sgd.nesterov);
}

void describe_own(Keys& keys, RmsProp& rms) {
  describe_decay_rate(keys, "rho", rms.rho);
  keys.fraction("momentum", rms.momentum);
  keys.positive("epsilon", rms.epsilon);
  keys.value("centered", rms.centered);
}

Names moments_of(const Adam& adam) {
  return adam.amsgrad ? Names{"first", "second", "largest_second"} : Names{"first", "second"};
}

Names moments_of(const Sgd&) { return {"velocity"}; }

Names moments_of(const RmsProp& rms) {
  return rms.centered ? Names{"mean_square", "velocity", "mean"} : Names{"mean_square", "velocity"};
}

}  // namespace

void describe(Keys& keys, UpdateRule& rule) {
  keys.component(rule);
  std::visit([&](auto& own) { keys.at_least("learning_rate", own.learning_rate, 0.0); }, rule);
  std::visit([&](auto& own) { describe_own(keys, own); }, rule);
}

Names moment_names(const UpdateRule& rule) {
  return std::visit([](const auto& own) { return moments_of(own); }, rule);
}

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
