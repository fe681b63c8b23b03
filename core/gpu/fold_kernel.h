#pragma once

#include "core/kernel.h"

namespace voxwarp::gpu {

/// Lane i of `folded` is the sum of the lanes i, i + lanes, ... of `partial` (see reduction.h).
template <class Real>
struct FoldLanes {
  const Real* partial;
  Shape partial_shape;
  int lanes;
  double* folded;

  VOXWARP_HD void operator()(const Site& at) const {
    const int count = (partial_shape.extent.i - at.i + lanes - 1) / lanes;
    const Real* first = partial + partial_shape.offset(at.n, at.i, 0, 0, at.c);
    const Index stride = Index{lanes} * partial_shape.channels;
    double sum = 0;
    for (int step = 0; step < count; ++step) sum += first[step * stride];
    folded[at.element] = sum;
  }
};

VOXWARP_KERNEL(FoldLanes<float>);
VOXWARP_KERNEL(FoldLanes<double>);

}  // namespace voxwarp::gpu
