#include "models/pairwise/unknowns.h"

#include "core/optim/schedule.h"
#include "core/tape.h"

namespace voxwarp {
namespace {

Tensor flat(const Tensor& tensor) {
  return tensor.view(0, Shape::vector(static_cast<int>(tensor.elements())));
}

/// A voxel's gradient is about 1 / voxels, which Adam's usual epsilon would swamp.
Adam adam(double step) { return {.learning_rate = step, .beta_2 = 0.99, .epsilon = 1e-12}; }

}  // namespace

Unknowns::Unknowns(Device& device, const Shape& shape, double step, int steps)
    : values_(Tensor::zeros(device, shape)),
      gradient_(Tensor::zeros(device, shape)),
      optimizer_({adam(step)}, flat(values_), flat(gradient_)),
      steps_(steps) {
  values_.set_gradient_slot(std::make_shared<GradientSlot>(gradient_));
}

void Unknowns::descend() {
  const Schedule decay{.decay = Schedule::Decay::cosine, .final_factor = 0.02};
  optimizer_.step(taken_, decay.factor(taken_, steps_));
  ++taken_;
}

}  // namespace voxwarp
