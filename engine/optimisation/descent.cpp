#include "engine/optimisation/descent.h"

#include <cmath>

#include "core/ops/arithmetic.h"
#include "core/ops/rearrange.h"
#include "core/optim/field_adam.h"
#include "core/optim/optimizer.h"
#include "core/optim/quasi_newton.h"
#include "core/optim/update_rules.h"
#include "core/tape.h"
#include "engine/optimisation/step_watcher.h"

namespace voxwarp {
namespace {

// With more, a level's few steps would end while it still swings, and where it ends would hang on a
// trace of noise.
constexpr double kFieldMomentum = 0.7;
constexpr double kLinearMomentum = 0.6;

constexpr int kStepsBetweenLooks = 10;
/// Adam circles the optimum at the distance of its step, so a level ends with these smaller ones.
constexpr int kSettlingSteps = 8;

/// Takes a step of this share of the step size, and zeroes the gradient.
using Update = std::function<void(int step, double share)>;

Update update_of(const Descent& descent, const Tensor& parameters, const Tensor& gradient) {
  const double size = descent.step_size;
  if (descent.is_plain) {
    const Adam rule{.learning_rate = size, .beta_2 = 0.99, .epsilon = 1e-12};
    return [adam = std::make_shared<Optimizer>(OptimizerOptions{rule}, parameters, gradient)](
               int step, double share) { adam->step(step, share); };
  }
  // A linear map's numbers are four vectors: a shift, a turn, a stretch and a shear.
  const bool is_field = parameters.channels() == 3;
  const Shape vectors =
      is_field ? parameters.shape() : Shape{1, {parameters.channels() / 3, 1, 1}, 3};
  return [size, adam = FieldAdam(parameters.view(0, vectors), gradient.view(0, vectors),
                                 is_field ? kFieldMomentum : kLinearMomentum)](
             int, double share) mutable { adam.step(share * size); };
}

bool has_settled(const Tensor& earlier_loss, const Tensor& loss, double tolerance) {
  const std::vector<float> both = join_samples(earlier_loss, loss).to_host();
  const double now = both[1];
  return both[0] - now < tolerance * std::abs(now);
}

}  // namespace

Tensor sum_of(std::initializer_list<Tensor> terms) {
  Tensor total;
  for (const Tensor& term : terms) {
    if (term) total = total ? add(total, term) : term;
  }
  return total;
}

Tensor descend(const Level& level, const Descent& descent,
               const std::function<Tensor(const Tensor&)>& loss_of) {
  Device& device = level.pair.fixed.image.device();
  const auto [shape, step_size, steps, tolerance, is_plain] = descent;
  Tensor parameters = Tensor::zeros(device, shape);
  const Tensor gradient = Tensor::zeros(device, shape);
  parameters.set_gradient_slot(std::make_shared<GradientSlot>(gradient));
  const Update update = update_of(descent, parameters.detached(), gradient);
  // A level of few steps can spare none that are next to nothing.
  const Schedule decay{.decay = Schedule::Decay::cosine,
                       .final_factor = steps < 20 && !is_plain ? 0.2 : 0.02};

  Tensor earlier_loss;

  int end = steps;
  double settling = 1;
  for (int step = 0; step < end; ++step) {
    StepWatcher::tell(level.grids.fixed.extent, step, end);
    Tape tape;
    const Tensor loss = loss_of(parameters);

    if (end < steps) {
      settling *= 0.6;
    } else if (tolerance > 0 && step % kStepsBetweenLooks == 0 && step > 0 &&
               step + kSettlingSteps < end) {
      if (earlier_loss && has_settled(earlier_loss, loss.detached(), tolerance))
        end = step + kSettlingSteps;
      earlier_loss = loss.detached();
    }
    tape.backward(loss, filled(device, loss.shape(), 1));
    update(step, settling * decay.factor(step, steps));
  }
  return parameters.detached();
}

Tensor converge(const Level& level, const Descent& descent,
                const std::function<Tensor(const Tensor&)>& loss_of) {
  Device& device = level.pair.fixed.image.device();
  Tensor parameters = Tensor::zeros(device, descent.shape);
  const Tensor gradient = Tensor::zeros(device, descent.shape);
  parameters.set_gradient_slot(std::make_shared<GradientSlot>(gradient));
  QuasiNewton bfgs(parameters.detached(), gradient, descent.step_size, descent.tolerance);
  // A step after the last changes nothing, and costs a GPU less than a wait.
  const int between_looks = device.kind() == DeviceKind::cpu ? 1 : kStepsBetweenLooks;
  for (int step = 0; step < descent.steps; ++step) {
    if (step > 0 && step % between_looks == 0 && bfgs.has_converged()) break;
    StepWatcher::tell(level.grids.fixed.extent, step, descent.steps);
    Tape tape;
    const Tensor loss = loss_of(parameters);
    tape.backward(loss, filled(device, loss.shape(), 1));
    bfgs.step();
  }
  return parameters.detached();
}

}  // namespace voxwarp
