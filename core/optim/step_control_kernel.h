// Whether a step is applied is decided on the device, so that the host need not wait for it. The
// decision reads the gradient after its all-reduce, so every replica makes the same one.
#pragma once

#include "core/cpu/kernels/tuned.h"
#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp {

/// What an optimiser needs, besides its moments, to carry on where it stopped.
struct OptimizerCounters {
  std::int64_t updates = 0;
  /// Zero if the loss has not been scaled.
  double loss_scale = 0;
  std::int64_t updates_at_this_scale = 0;
  /// Steps whose loss or gradient was not finite, other than overflows that the scale absorbed.
  std::int64_t failures = 0;
  std::int64_t failures_in_a_row = 0;
  std::int64_t last_failed_step = -1;
};

namespace kernels {

/// In device memory, where a loss that is not scaled has the scale 1.
struct StepControl : OptimizerCounters {
  /// Turns the flat gradient into the one to apply; zero to skip the step.
  double gradient_factor = 0;
};

/// Over the samples. A loss that is not finite spoils the gradient, and with it the step.
struct SeedGradient {
  const float* losses;
  const StepControl* control;
  float share;
  float* seed;

  VOXWARP_HD void operator()(Index n) const {
    seed[n] =
        is_finite(losses[n]) ? share * static_cast<float>(control->loss_scale) : not_a_number();
  }
};

/// Over a domain that covers `count` values, and perhaps a few more.
struct SumSquares {
  const float* values;
  Index count;

  VOXWARP_HD Sums<1> operator()(const Site& at) const {
    return {{at.element < count ? squared(double{values[at.element]}) : 0.0}};
  }
};

/// Over one element.
struct DecideStep {
  static constexpr int kUpdatesBeforeDoubling = 2000;
  static constexpr double kLargestScale = 0x1p24;

  const double* sum_of_squares;
  std::int64_t step;
  /// Zero for no clipping.
  double clip_norm;
  bool scales_loss;
  StepControl* control;

  VOXWARP_HD void operator()(Index) const {
    StepControl& state = *control;
    const double norm = sqrt(*sum_of_squares) / state.loss_scale;
    if (is_finite(norm)) {
      const double clipping = clip_norm > 0 && norm > clip_norm ? clip_norm / norm : 1;
      state.gradient_factor = clipping / state.loss_scale;
      state.updates += 1;
      state.failures_in_a_row = 0;
      state.updates_at_this_scale += 1;
      if (scales_loss && state.updates_at_this_scale >= kUpdatesBeforeDoubling) {
        state.loss_scale = lesser(2 * state.loss_scale, kLargestScale);
        state.updates_at_this_scale = 0;
      }
      return;
    }
    state.gradient_factor = 0;
    state.updates_at_this_scale = 0;
    if (state.loss_scale > 1) {
      state.loss_scale /= 2;
      return;
    }
    state.failures += 1;
    state.failures_in_a_row += 1;
    state.last_failed_step = step;
  }
};

}  // namespace kernels

VOXWARP_KERNEL(kernels::SeedGradient);
VOXWARP_REDUCTION(kernels::SumSquares);
VOXWARP_KERNEL(kernels::DecideStep);
VOXWARP_TUNED_REDUCTION(kernels::SumSquares);
}  // namespace voxwarp
