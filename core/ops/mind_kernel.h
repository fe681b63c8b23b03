// All over the image's elements. Of each one's six channels, 2a looks back along axis a, and 2a + 1
// looks ahead.
#pragma once

#include "core/ops/losses/mean_kernel.h"

namespace voxwarp::kernels {

struct Neighbours {
  const float* image;
  VoxelWeights weights;
  Extent extent;
  int channels, dilation;

  /// The element itself stands in for a neighbour that does not count, so the difference is zero.
  VOXWARP_HD Index of(const Site& at, int channel) const {
    const int axis = channel / 2;
    const int shift = channel % 2 == 0 ? -dilation : dilation;
    const int position = at.along(axis) + shift;
    if (position < 0 || position >= extent[axis]) return at.element;
    const Index step = shift * extent.stride(axis);
    return weights[at.voxel] > 0 && weights[at.voxel + step] > 0 ? at.element + step * channels
                                                                 : at.element;
  }
};

struct NeighbourDistances {
  Neighbours neighbours;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    const float* image = neighbours.image;
    for (int c = 0; c < 6; ++c) {
      out[6 * at.element + c] = squared(image[at.element] - image[neighbours.of(at, c)]);
    }
  }
};

/// Each difference appears twice: in this voxel's channel, and in the neighbour's opposite one.
struct NeighbourDistancesGradient {
  Neighbours neighbours;
  const float* out_gradient;
  float* gradient;

  VOXWARP_HD void operator()(const Site& at) const {
    float sum = 0;
    for (int c = 0; c < 6; ++c) {
      const Index other = neighbours.of(at, c);
      sum += (neighbours.image[at.element] - neighbours.image[other]) *
             (out_gradient[6 * at.element + c] + out_gradient[6 * other + (c ^ 1)]);
    }
    gradient[at.element] = 2 * sum;
  }
};

struct DescribeDistances {
  const float* distances;
  float* out;

  VOXWARP_HD float inverse_spread(Index element) const {
    float sum = 0;
    for (int c = 0; c < 6; ++c) sum += distances[6 * element + c];
    return 1 / (sum / 6 + 1e-5F);
  }
  VOXWARP_HD void operator()(Index element) const {
    const float inverse = inverse_spread(element);
    for (Index e = 6 * element; e < 6 * element + 6; ++e) out[e] = expf(-distances[e] * inverse);
  }
};

struct DescribeDistancesGradient {
  DescribeDistances forward;
  const float* out_gradient;
  float* gradient;

  VOXWARP_HD void operator()(Index element) const {
    const float inverse = forward.inverse_spread(element);
    float through_spread = 0;
    for (Index e = 6 * element; e < 6 * element + 6; ++e) {
      through_spread += out_gradient[e] * forward.out[e] * forward.distances[e] * inverse / 6;
    }
    for (Index e = 6 * element; e < 6 * element + 6; ++e) {
      gradient[e] = inverse * (through_spread - out_gradient[e] * forward.out[e]);
    }
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::NeighbourDistances);
VOXWARP_KERNEL(kernels::NeighbourDistancesGradient);
VOXWARP_KERNEL(kernels::DescribeDistances);
VOXWARP_KERNEL(kernels::DescribeDistancesGradient);
}  // namespace voxwarp
