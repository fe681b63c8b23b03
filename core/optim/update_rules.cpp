#include "core/optim/update_rules.h"

#include "core/launch.h"
#include "core/optim/update_rules_kernel.h"

namespace voxwarp {
namespace {

using kernels::UpdateStep;
using Moments = std::vector<Tensor>;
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

void update(const Adam& adam, const UpdateStep& step, const Moments& moments, double decay = 0) {
  Device& device = moments[0].device();
  const Tensor correction = Tensor::uninitialised(device, Shape::vector(1));
  launch(device, correction.shape(),
         kernels::AdamCorrection{step.control, adam.beta_1, adam.beta_2, correction.data()});
  launch(device, moments[0].shape(),
         kernels::AdamUpdate{step, correction.data(), static_cast<float>(1 - adam.beta_1),
                             static_cast<float>(1 - adam.beta_2), static_cast<float>(adam.epsilon),
                             static_cast<float>(decay), moments[0].data(), moments[1].data(),
                             adam.amsgrad ? moments[2].data() : nullptr});
}

void update(const AdamW& adam, const UpdateStep& step, const Moments& moments) {
  update(adam, step, moments, adam.weight_decay);
}

void update(const Sgd& sgd, const UpdateStep& step, const Moments& moments) {
  launch(
      moments[0].device(), moments[0].shape(),
      kernels::SgdUpdate{step, static_cast<float>(sgd.momentum), sgd.nesterov, moments[0].data()});
}

void update(const RmsProp& rms, const UpdateStep& step, const Moments& moments) {
  launch(moments[0].device(), moments[0].shape(),
         kernels::RmsPropUpdate{step, static_cast<float>(1 - rms.rho),
                                static_cast<float>(rms.momentum), static_cast<float>(rms.epsilon),
                                moments[0].data(), moments[1].data(),
                                rms.centered ? moments[2].data() : nullptr});
}

}  // namespace

void describe(Keys& keys, UpdateRule& rule) {
  keys.component(rule);
  std::visit([&](auto& own) { keys.at_least("learning_rate", own.learning_rate, 0.0); }, rule);
  std::visit([&](auto& own) { describe_own(keys, own); }, rule);
}

double learning_rate_of(const UpdateRule& rule) {
  return std::visit([](const auto& own) { return own.learning_rate; }, rule);
}

Names moment_names(const UpdateRule& rule) {
  return std::visit([](const auto& own) { return moments_of(own); }, rule);
}

void apply_rule(const UpdateRule& rule, const UpdateStep& step, const Moments& moments) {
  std::visit([&](const auto& own) { update(own, step, moments); }, rule);
}

}  // namespace voxwarp
