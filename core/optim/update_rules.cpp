#include "core/optim/update_rules.h"

#include "core/launch.h"
#include "core/optim/update_rules_kernel.h"

namespace voxwarp {
namespace {

using kernels::UpdateStep;
using Moments = std::vector<Tensor>;

double read_decay_rate(const Options& options, std::string_view key, double fallback) {
  const double rate = options.fraction(key, fallback);
  if (rate == 1) options.reject(key, "expected a number below 1");
  return rate;
}

float read_epsilon(const Options& options) {
  return static_cast<float>(options.positive("epsilon", 1e-7));
}

UpdateRule adam_with_decay(const Options& options, double weight_decay) {
  UpdateRule rule{options.at_least("learning_rate", 0.0, 1e-3), {"first", "second"}};
  const double beta_1 = read_decay_rate(options, "beta_1", 0.9);
  const double beta_2 = read_decay_rate(options, "beta_2", 0.999);
  const float epsilon = read_epsilon(options);
  const bool amsgrad = options.get("amsgrad", false);
  if (amsgrad) rule.moments.emplace_back("largest_second");
  rule.apply = [=](const UpdateStep& step, const Moments& moments) {
    Device& device = moments[0].device();
    const Tensor correction = Tensor::uninitialised(device, Shape::vector(1));
    launch(device, correction.shape(),
           kernels::AdamCorrection{step.control, beta_1, beta_2, correction.data()});
    launch(device, moments[0].shape(),
           kernels::AdamUpdate{step, correction.data(), static_cast<float>(1 - beta_1),
                               static_cast<float>(1 - beta_2), epsilon,
                               static_cast<float>(weight_decay), moments[0].data(),
                               moments[1].data(), amsgrad ? moments[2].data() : nullptr});
  };
  return rule;
}

UpdateRule read_adam(const Options& options) { return adam_with_decay(options, 0); }

UpdateRule read_adamw(const Options& options) {
  return adam_with_decay(options, options.at_least("weight_decay", 0.0, 0.004));
}

UpdateRule read_sgd(const Options& options) {
  UpdateRule rule{options.at_least("learning_rate", 0.0, 0.01), {"velocity"}};
  const auto momentum = static_cast<float>(options.fraction("momentum", 0));
  const bool nesterov = options.get("nesterov", false);
  rule.apply = [=](const UpdateStep& step, const Moments& moments) {
    launch(moments[0].device(), moments[0].shape(),
           kernels::SgdUpdate{step, momentum, nesterov, moments[0].data()});
  };
  return rule;
}

UpdateRule read_rmsprop(const Options& options) {
  UpdateRule rule{options.at_least("learning_rate", 0.0, 1e-3), {"mean_square", "velocity"}};
  const auto rate = static_cast<float>(1 - read_decay_rate(options, "rho", 0.9));
  const auto momentum = static_cast<float>(options.fraction("momentum", 0));
  const float epsilon = read_epsilon(options);
  const bool centred = options.get("centered", false);
  if (centred) rule.moments.emplace_back("mean");
  rule.apply = [=](const UpdateStep& step, const Moments& moments) {
    launch(moments[0].device(), moments[0].shape(),
           kernels::RmsPropUpdate{step, rate, momentum, epsilon, moments[0].data(),
                                  moments[1].data(), centred ? moments[2].data() : nullptr});
  };
  return rule;
}

}  // namespace

const std::vector<UpdateRuleEntry>& update_rules() {
  static const std::vector<UpdateRuleEntry> table = {
      {"Adam", read_adam},
      {"AdamW", read_adamw},
      {"SGD", read_sgd},
      {"RMSprop", read_rmsprop},
  };
  return table;
}

UpdateRule read_update_rule(const Options& optimizer) {
  return optimizer.row_of("name", update_rules(), "Adam").read(optimizer);
}

}  // namespace voxwarp
