#include "core/optim/optimizer.h"

#include "core/launch.h"
#include "core/optim/update_rules_kernel.h"

namespace voxwarp {
namespace {

using kernels::StepControl;

constexpr double kFirstLossScale = 0x1p15;

StepControl* control_in(const Tensor& tensor) { return static_cast<StepControl*>(tensor.raw()); }

Tensor sum_of_squares(const Tensor& values) {
  constexpr int kRow = 256;
  constexpr int kRows = 16;
  const auto planes = static_cast<int>((values.elements() - 1) / (kRow * kRows) + 1);
  return reduce(values.device(), {1, {kRow, kRows, planes}, 1},
                kernels::SumSquares{values.data(), values.elements()});
}

}  // namespace

Optimizer::Optimizer(const OptimizerOptions& options, Tensor weights, Tensor gradients)
    : options_{resolved(options.rule), options.clip_norm, options.scales_loss},
      weights_(std::move(weights)),
      gradients_(std::move(gradients)),
      control_(Tensor::uninitialised(
          weights_.device(), Shape::vector(sizeof(StepControl) / sizeof(double)), DType::float64)) {
  expect_shape("optimizer: gradients", gradients_, weights_.shape(), weights_);
  moments_.resize(moment_names(rule()).size());
  for (Tensor& moment : moments_) moment = Tensor::zeros(weights_.device(), weights_.shape());
  set_counters({});
}

Tensor Optimizer::seed(const Tensor& losses, double share) const {
  Tensor gradient = losses.like();
  launch(losses.device(), losses.shape(),
         kernels::SeedGradient{losses.data(), control_in(control_), static_cast<float>(share),
                               gradient.data()});
  return gradient;
}

void Optimizer::step(std::int64_t step, double learning_rate_factor) {
  const Tensor squares = sum_of_squares(gradients_);
  launch(weights_.device(), Shape::vector(1),
         kernels::DecideStep{squares.data<double>(), static_cast<double>(step), options_.clip_norm,
                             options_.scales_loss, control_in(control_)});
  apply_rule(rule(),
             {control_in(control_), gradients_.data(), weights_.data(),
              static_cast<float>(learning_rate_of(rule()) * learning_rate_factor)},
             moments_);
  gradients_.zero();
}

OptimizerCounters Optimizer::counters() const {
  StepControl control;
  control_.device().download(&control, control_.raw(), sizeof control);
  const auto whole = [](double count) { return static_cast<std::int64_t>(count); };
  return {whole(control.updates),
          options_.scales_loss ? control.loss_scale : 0,
          whole(control.updates_at_this_scale),
          whole(control.failures),
          whole(control.failures_in_a_row),
          whole(control.last_failed_step)};
}

void Optimizer::set_counters(const OptimizerCounters& counters) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const double loss_scale = counters.loss_scale > 0 ? counters.loss_scale : kFirstLossScale;
  const StepControl control{real(counters.updates),
                            options_.scales_loss ? loss_scale : 1,
                            real(counters.updates_at_this_scale),
                            real(counters.failures),
                            real(counters.failures_in_a_row),
                            real(counters.last_failed_step)};
  control_.device().upload(control_.raw(), &control, sizeof control);
}

}  // namespace voxwarp
