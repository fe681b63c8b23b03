#pragma once

#include "core/cpu/kernels/tuned.h"
#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

/// Over the output. `winner` gets the corner of the block that held the maximum: 4 di + 2 dj + dk.
template <class T>
struct MaxPool {
  const T* x;
  Shape input;
  T* out;
  std::uint8_t* winner;

  VOXWARP_HD void operator()(const Site& at) const {
    const T* first = x + input.offset(at.n, 2 * at.i, 2 * at.j, 2 * at.k, at.c);
    // Past the end of an odd axis the step is zero, and a value seen again cannot win.
    Index step[3];
    for (int axis = 0; axis < 3; ++axis) {
      const bool has_second = 2 * at.along(axis) + 1 < input.extent[axis];
      step[axis] = has_second ? input.extent.stride(axis) * input.channels : 0;
    }
    float best = widen(*first);
    int best_corner = 0;
    for (int corner = 1; corner < 8; ++corner) {
      const float value = widen(
          first[(corner >> 2) * step[0] + (corner >> 1 & 1) * step[1] + (corner & 1) * step[2]]);
      best_corner = value > best ? corner : best_corner;
      best = value > best ? value : best;
    }
    out[at.element] = T(best);
    winner[at.element] = static_cast<std::uint8_t>(best_corner);
  }
};

/// Over the input.
template <class T>
struct MaxPoolGradient {
  const T* out_gradient;
  const std::uint8_t* winner;
  Shape output;
  T* gradient;

  VOXWARP_HD void operator()(const Site& at) const {
    const Index block = output.offset(at.n, at.i / 2, at.j / 2, at.k / 2, at.c);
    const int corner = 4 * (at.i & 1) + 2 * (at.j & 1) + (at.k & 1);
    const float offered = widen(out_gradient[block]);
    gradient[at.element] = T(winner[block] == corner ? offered : 0.0F);
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::MaxPool);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::MaxPoolGradient);
VOXWARP_TUNED_KERNEL(kernels::MaxPool<float>);
VOXWARP_TUNED_KERNEL(kernels::MaxPoolGradient<float>);
}  // namespace voxwarp
