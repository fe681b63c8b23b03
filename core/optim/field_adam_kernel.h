#pragma once

#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

/// Over the voxels. Updates the running mean of each gradient vector's square, and adds those up.
struct SumFieldSquares {
  const float* gradient;
  float decay;
  float* squares;

  VOXWARP_HD Sums<1, double> operator()(const Site& at) const {
    const float* g = gradient + 3 * at.voxel;
    const float square = (squared(g[0]) + squared(g[1]) + squared(g[2])) / 3;
    squares[at.voxel] = decay * squares[at.voxel] + (1 - decay) * square;
    return {{squares[at.voxel]}};
  }
};

/// Over the voxels. It leaves the gradient at zero.
struct MoveField {
  float* gradient;
  const float* squares;
  const double* sum_of_squares;
  /// Of that sum, the share that is added to each square.
  float floor_share;
  float momentum, rate;
  float* means;
  float* field;

  VOXWARP_HD void operator()(Index voxel) const {
    const float floor = floor_share * static_cast<float>(*sum_of_squares) + 1e-30F;
    const float step = rate / sqrtf(squares[voxel] + floor);
    for (Index e = 3 * voxel; e < 3 * voxel + 3; ++e) {
      means[e] = momentum * means[e] + (1 - momentum) * gradient[e];
      field[e] -= step * means[e];
      gradient[e] = 0;
    }
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_REDUCTION(kernels::SumFieldSquares);
VOXWARP_KERNEL(kernels::MoveField);
}  // namespace voxwarp
