#pragma once

#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

/// It starts as zeros.
struct QuasiNewtonState {
  static constexpr int kMost = 12;

  /// First, for the host to read.
  double has_converged;
  /// How far the next step may go.
  double radius;
  /// The best parameters so far, and their gradient.
  double best[kMost];
  double slope[kMost];
  /// The inverse of the Hessian, once the loss has been seen to curve upwards.
  double inverse[kMost][kMost];
};

/// Over one element. It leaves the gradient at zero.
struct QuasiNewtonStep {
  static constexpr int kMost = QuasiNewtonState::kMost;

  int count;
  double first_step, least_step;
  float* parameters;
  float* gradient;
  QuasiNewtonState* state;

  VOXWARP_HD void operator()(Index) const {
    if (state->has_converged == 0) {
      learn();
      move();
    }
    for (int n = 0; n < count; ++n) gradient[n] = 0;
  }

  VOXWARP_HD double dot(const double* a, const double* b) const {
    double sum = 0;
    for (int n = 0; n < count; ++n) sum += a[n] * b[n];
    return sum;
  }

  VOXWARP_HD void learn() const {
    double step[kMost];
    double change[kMost];
    for (int n = 0; n < count; ++n) {
      step[n] = parameters[n] - state->best[n];
      change[n] = gradient[n] - state->slope[n];
    }
    const double length = sqrt(dot(step, step));
    const double curvature = dot(step, change);
    if (state->radius == 0) {
      state->radius = first_step;
    } else {
      if (curvature > 0) update_inverse(step, change, curvature);
      // By the trapezoid rule, since the loss itself jumps whenever a voxel leaves the overlap.
      if (!(dot(step, state->slope) + curvature / 2 <= 0)) {
        state->radius = length / 2;
        return;
      }
      state->radius = fmin(fmax(state->radius, 2 * length), 4 * first_step);
    }
    for (int n = 0; n < count; ++n) {
      state->best[n] = parameters[n];
      state->slope[n] = gradient[n];
    }
  }

  VOXWARP_HD void update_inverse(const double* step, const double* change, double curvature) const {
    auto& inverse = state->inverse;
    if (inverse[0][0] == 0) {
      // The first step sees the steepest curve. Were the directions that it has not seen taken to
      // be as steep, short steps along a shallow valley would pass for its bottom.
      constexpr double kShallower = 20;
      for (int n = 0; n < count; ++n) inverse[n][n] = kShallower * dot(step, step) / curvature;
    }
    double expected[kMost];
    for (int n = 0; n < count; ++n) expected[n] = dot(inverse[n], change);
    const double gain = 1 + dot(change, expected) / curvature;
    for (int m = 0; m < count; ++m) {
      for (int n = 0; n < count; ++n)
        inverse[m][n] +=
            (gain * step[m] * step[n] - step[m] * expected[n] - expected[m] * step[n]) / curvature;
    }
  }

  VOXWARP_HD void move() const {
    const bool knows_curvature = state->inverse[0][0] != 0;
    double step[kMost];
    for (int n = 0; n < count; ++n)
      step[n] = knows_curvature ? dot(state->inverse[n], state->slope) : state->slope[n];
    const double wanted = sqrt(dot(step, step));
    const double length = knows_curvature ? fmin(wanted, state->radius) : state->radius;
    const bool can_move = wanted > 0;
    for (int n = 0; n < count; ++n)
      parameters[n] =
          static_cast<float>(state->best[n] - (can_move ? length * step[n] / wanted : 0));
    state->has_converged = can_move && length > least_step ? 0 : 1;
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::QuasiNewtonStep);
}  // namespace voxwarp
