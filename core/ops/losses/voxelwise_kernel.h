#pragma once

#include "core/ops/losses/mean_kernel.h"

namespace voxwarp::kernels {

struct SquaredDifference {
  const float* truth;
  const float* prediction;
  VoxelWeights weights;

  VOXWARP_HD Sums<2> operator()(const Site& at) const {
    const float weight = weights[at.voxel];
    return {{weight * squared(prediction[at.element] - truth[at.element]), weight}};
  }
  VOXWARP_HD float derivative(const Site& at) const {
    return 2 * weights[at.voxel] * (prediction[at.element] - truth[at.element]);
  }
};

struct CrossEntropy {
  const float* truth;
  const float* prediction;
  float background_weight, smooth;

  VOXWARP_HD float front(Index e) const { return (1 - background_weight) * truth[e]; }
  VOXWARP_HD float back(Index e) const { return background_weight * (1 - truth[e]); }
  /// Interpolation can overshoot 1 by a rounding error, which the logarithm must not see.
  VOXWARP_HD float rest(Index e) const { return greater(0.0F, 1 - prediction[e]) + smooth; }

  VOXWARP_HD Sums<2> operator()(const Site& at) const {
    const Index e = at.element;
    return {{-(front(e) * logf(prediction[e] + smooth) + back(e) * logf(rest(e))), 1}};
  }
  VOXWARP_HD float derivative(const Site& at) const {
    const Index e = at.element;
    return back(e) / rest(e) - front(e) / (prediction[e] + smooth);
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_PENALTY(kernels::SquaredDifference);
VOXWARP_PENALTY(kernels::CrossEntropy);
}  // namespace voxwarp
