// Keras's update rules, over the flat weights.
#pragma once

#include "core/optim/step_control_kernel.h"

namespace voxwarp::kernels {

struct UpdateStep {
  const StepControl* control;
  const float* gradients;
  float* weights;
  float learning_rate;

  VOXWARP_HD bool skipped() const { return control->gradient_factor == 0; }
  VOXWARP_HD float gradient(Index e) const {
    return static_cast<float>(control->gradient_factor) * gradients[e];
  }
};

/// Over one element: sqrt(1 - beta_2^t) / (1 - beta_1^t).
struct AdamCorrection {
  const StepControl* control;
  double beta_1, beta_2;
  float* correction;

  VOXWARP_HD void operator()(Index) const {
    const double t = greater(static_cast<double>(control->updates), 1.0);
    *correction = static_cast<float>(sqrt(1 - pow(beta_2, t)) / (1 - pow(beta_1, t)));
  }
};

/// Epsilon is added to the uncorrected root. `largest_second` is null except for AMSGrad.
struct AdamUpdate {
  UpdateStep step;
  const float* correction;
  float first_rate, second_rate, epsilon, weight_decay;
  float* first;
  float* second;
  float* largest_second;

  VOXWARP_HD void operator()(Index e) const {
    if (step.skipped()) return;
    const float gradient = step.gradient(e);
    first[e] += first_rate * (gradient - first[e]);
    second[e] += second_rate * (squared(gradient) - second[e]);
    float spread = second[e];
    if (largest_second != nullptr) largest_second[e] = spread = greater(largest_second[e], spread);
    step.weights[e] -= step.learning_rate * (*correction * first[e] / (sqrtf(spread) + epsilon) +
                                             weight_decay * step.weights[e]);
  }
};

struct SgdUpdate {
  UpdateStep step;
  float momentum;
  bool nesterov;
  float* velocity;

  VOXWARP_HD void operator()(Index e) const {
    if (step.skipped()) return;
    const float descent = step.learning_rate * step.gradient(e);
    velocity[e] = momentum * velocity[e] - descent;
    step.weights[e] += nesterov ? momentum * velocity[e] - descent : velocity[e];
  }
};

/// `mean` is null unless it is centred. Epsilon goes under the root only if there is momentum.
struct RmsPropUpdate {
  UpdateStep step;
  float rate, momentum, epsilon;
  float* mean_square;
  float* velocity;
  float* mean;

  VOXWARP_HD void operator()(Index e) const {
    if (step.skipped()) return;
    const float gradient = step.gradient(e);
    mean_square[e] += rate * (squared(gradient) - mean_square[e]);
    float spread = mean_square[e];
    if (mean != nullptr) {
      mean[e] += rate * (gradient - mean[e]);
      spread = greater(0.0F, spread - squared(mean[e]));
    }
    const float root = momentum > 0 ? sqrtf(spread + epsilon) : sqrtf(spread) + epsilon;
    velocity[e] = momentum * velocity[e] + step.learning_rate * gradient / root;
    step.weights[e] -= velocity[e];
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::AdamCorrection);
VOXWARP_KERNEL(kernels::AdamUpdate);
VOXWARP_KERNEL(kernels::SgdUpdate);
VOXWARP_KERNEL(kernels::RmsPropUpdate);
}  // namespace voxwarp
