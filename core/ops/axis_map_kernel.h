#pragma once

#include "core/cpu/kernels/tuned.h"
#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

/// A matrix whose row r has its `band` entries in the columns from first[r]. Entry t of them is at
/// weights[r * row_step + t * tap_step].
struct BandedRows {
  const int* first;
  const float* weights;
  int band;
  int row_step, tap_step;
  /// See VoxelChain.
  int no_padding = 0;
};

/// Over the output.
template <class T>
struct MapAxis {
  const T* x;
  Shape input;
  int axis;
  BandedRows matrix;
  T* out;

  VOXWARP_HD void operator()(const Site& at) const {
    const int row = at.along(axis);
    const int first = matrix.first[row];
    const T* source = x + input.offset(at.n, axis == 0 ? first : at.i, axis == 1 ? first : at.j,
                                       axis == 2 ? first : at.k, at.c);
    const Index step = input.extent.stride(axis) * input.channels;
    const float* weights = matrix.weights + Index{row} * matrix.row_step;
    float sum = 0;
    for (int tap = 0; tap < matrix.band; ++tap) {
      sum += weights[tap * matrix.tap_step] * widen(source[tap * step]);
    }
    out[at.element] = T(sum);
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::MapAxis);
VOXWARP_TUNED_KERNEL(kernels::MapAxis<float>);
}  // namespace voxwarp
