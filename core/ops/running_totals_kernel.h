#pragma once

#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

/// Over one element.
struct AddToTotals {
  const float* values;
  const float* weights;
  int samples;
  double* totals;

  VOXWARP_HD void operator()(Index) const {
    for (int n = 0; n < samples; ++n) {
      if (!is_finite(values[n])) continue;
      const double weight = weights != nullptr ? weights[n] : 1;
      totals[0] += weight * values[n];
      totals[1] += weight;
    }
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::AddToTotals);
}  // namespace voxwarp
