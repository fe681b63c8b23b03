#include "models/layers/norms.h"

#include "core/ops/normalization.h"

namespace voxwarp {
namespace {

ParameterSpec per_channel(std::string name, int channels, float initial) {
  return {.name = std::move(name), .shape = Shape::vector(channels), .initial = {{initial}}};
}

ParameterSpec statistic(ParameterSpec spec) {
  spec.trainable = false;
  return spec;
}

}  // namespace

BatchNorm::BatchNorm(const Scope& scope, int channels)
    : weight_(scope.declare(per_channel("weight", channels, 1))),
      bias_(scope.declare(per_channel("bias", channels, 0))),
      running_mean_(scope.declare(statistic(per_channel("running_mean", channels, 0)))),
      running_variance_(scope.declare(statistic(per_channel("running_var", channels, 1)))),
      batches_(scope.declare(
          statistic({.name = "num_batches_tracked", .form = ParameterSpec::Form::scalar}))) {}

Tensor BatchNorm::operator()(Tensor x, const Pass& pass, const Tensor& residual) const {
  const Normalization norm{*weight_, *bias_, 1e-3F, residual, Rectifier::relu()};
  const RunningStatistics running{*running_mean_, *running_variance_, *batches_};
  return pass.training ? batch_norm(std::move(x), norm, running, pass.group)
                       : batch_norm_frozen(std::move(x), norm, running);
}

InstanceNorm::InstanceNorm(const Scope& scope, int channels)
    : weight_(scope.declare(per_channel("weight", channels, 1))),
      bias_(scope.declare(per_channel("bias", channels, 0))) {}

Tensor InstanceNorm::operator()(Tensor x, Rectifier rectifier) const {
  return instance_norm(std::move(x), {.weight = *weight_, .bias = *bias_, .rectifier = rectifier});
}

}  // namespace voxwarp
