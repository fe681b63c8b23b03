#pragma once

#include "core/kernel.h"

namespace voxwarp::kernels {

struct AffineField {
  const float* theta;
  float* field;

  VOXWARP_HD void operator()(const Site& at) const {
    const float* column = theta + 12 * Index{at.n} + at.c;
    float shift = column[9];
    for (int axis = 0; axis < 3; ++axis) {
      shift += static_cast<float>(at.along(axis)) * (column[3 * axis] - (axis == at.c ? 1.0F : 0));
    }
    field[at.element] = shift;
  }
};

/// For each component, the gradient of its column of theta.
struct SumAffineGradient {
  const float* field_gradient;

  VOXWARP_HD Sums<4> operator()(const Site& at) const {
    const double gradient = field_gradient[at.element];
    return {{gradient * at.i, gradient * at.j, gradient * at.k, gradient}};
  }
};

/// Over theta: the sums are 3x4 for each sample, and theta is 4x3.
struct StoreAffineGradient {
  const double* sums;
  float* theta_gradient;

  VOXWARP_HD void operator()(const Site& at) const {
    theta_gradient[at.element] = static_cast<float>(sums[12 * at.n + 4 * (at.c % 3) + at.c / 3]);
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::AffineField);
VOXWARP_REDUCTION(kernels::SumAffineGradient);
VOXWARP_KERNEL(kernels::StoreAffineGradient);
}  // namespace voxwarp
