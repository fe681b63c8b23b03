#pragma once

#include "core/kernel.h"
#include "core/ops/trilinear.h"

namespace voxwarp::kernels {

/// Over the voxels.
struct LikeliestClass {
  const float* scores;
  int classes;
  float* out;

  VOXWARP_HD void operator()(Index voxel) const {
    float highest = 0;
    int winner = 0;
    for (int c = 0; c < classes; ++c) {
      const float score = scores[voxel * classes + c];
      winner = score > highest ? c + 1 : winner;
      highest = greater(score, highest);
    }
    out[voxel] = static_cast<float>(winner);
  }
};

/// Over the voxels of `to`. `winners` is LikeliestClass on the features' own grid.
struct LikeliestClassBetween {
  const float* features;
  const float* weights;
  const float* bias;
  const float* winners;
  Shape from;
  Extent to;
  float* out;

  VOXWARP_HD AxisCell cell_along(int axis, int at) const {
    const float ratio = static_cast<float>(from.extent[axis]) / static_cast<float>(to[axis]);
    const float position = (static_cast<float>(at) + 0.5F) * ratio - 0.5F;
    return AxisCell::at(0, position, from.extent[axis], Outside::border);
  }

  VOXWARP_HD float score(int index, const Cell& cell, const Index (&voxels)[8]) const {
    if (index == 0) return 0;
    float total = bias[index - 1];
    for (int c = 0; c < from.channels; ++c) {
      float feature = 0;
      for (int corner = 0; corner < 8; ++corner)
        feature += cell.weight(corner) * features[voxels[corner] * from.channels + c];
      total += weights[(index - 1) * from.channels + c] * feature;
    }
    return total;
  }

  VOXWARP_HD void operator()(const Site& at) const {
    const Cell cell{cell_along(0, at.i), cell_along(1, at.j), cell_along(2, at.k)};
    Index voxels[8];
    float lowest = 1e9F;
    float highest = 0;
    for (int corner = 0; corner < 8; ++corner) {
      voxels[corner] = at.n * from.extent.voxels() + cell.voxel(corner, from.extent);
      lowest = lesser(lowest, winners[voxels[corner]]);
      highest = greater(highest, winners[voxels[corner]]);
    }
    float winner = lowest;
    float best = lowest == highest ? 0 : score(static_cast<int>(lowest), cell, voxels);
    // Each other candidate once, in rising order.
    for (float tried = lowest; tried < highest;) {
      float next = highest;
      for (const Index voxel : voxels)
        next = winners[voxel] > tried ? lesser(next, winners[voxel]) : next;
      const float own = score(static_cast<int>(next), cell, voxels);
      winner = own > best ? next : winner;
      best = greater(own, best);
      tried = next;
    }
    out[at.voxel] = winner;
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::LikeliestClass);
VOXWARP_KERNEL(kernels::LikeliestClassBetween);
}  // namespace voxwarp
