#include "engine/optimisation/descent.h"

#include <cmath>

#include "core/ops/arithmetic.h"
#include "core/ops/rearrange.h"
#include "core/optim/optimizer.h"
#include "core/optim/update_rules.h"
#include "core/tape.h"
#include "engine/optimisation/step_watcher.h"

namespace voxwarp {
namespace {

constexpr int kStepsBetweenLooks = 10;
/// Adam circles the optimum at the distance of its step, so a level ends with these smaller ones.
constexpr int kSettlingSteps = 8;

Tensor flat(const Tensor& tensor) {
  return tensor.view(0, Shape::vector(static_cast<int>(tensor.elements())));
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

Minimum descend(const Level& level, const Descent& descent,
                const std::function<Tensor(const Tensor&)>& loss_of) {
  Device& device = level.pair.fixed.image.device();
  const auto [shape, step_size, steps, tolerance, momentum] = descent;
  Tensor parameters = Tensor::zeros(device, shape);
  const Tensor gradient = Tensor::zeros(device, shape);
  parameters.set_gradient_slot(std::make_shared<GradientSlot>(gradient));
  // A voxel's gradient is about 1 / voxels, which Adam's usual epsilon would swamp.
  Optimizer adam(
      {Adam{.learning_rate = step_size, .beta_1 = momentum, .beta_2 = 0.99, .epsilon = 1e-12}},
      flat(parameters), flat(gradient));
  const Schedule decay{.decay = Schedule::Decay::cosine, .final_factor = 0.02};

  Tensor earlier_loss;
  Tensor last_loss;
  int end = steps;
  double settling = 1;
  for (int step = 0; step < end; ++step) {
    StepWatcher::tell(level.grids.fixed.extent, step, end);
    Tape tape;
    const Tensor loss = loss_of(parameters);
    last_loss = loss.detached();
    if (end < steps) {
      settling *= 0.6;
    } else if (tolerance > 0 && step % kStepsBetweenLooks == 0 && step > 0 &&
               step + kSettlingSteps < end) {
      if (earlier_loss && has_settled(earlier_loss, last_loss, tolerance))
        end = step + kSettlingSteps;
      earlier_loss = last_loss;
    }
    tape.backward(loss, filled(device, loss.shape(), 1));
    adam.step(step, settling * decay.factor(step, steps));
  }
  return {parameters.detached(), last_loss};
}

}  // namespace voxwarp
