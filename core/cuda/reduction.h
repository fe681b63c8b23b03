// A reduction on a GPU is a few launches with no barrier and no shared memory, so the tests run
// all of it. The first splits each sample's voxels into interleaved lanes, with one thread for each
// lane and channel: neighbouring threads read neighbouring elements whatever the number of
// channels. The later ones fold the lanes. The order depends only on the shape of one sample.
#pragma once

#include "core/shape.h"
#include "core/tensor.h"

namespace voxwarp::gpu {

/// The domain of the first launch: extent.i counts the lanes.
Shape lanes_for(const Shape& domain);

/// Adds up the lanes of `partial`, a float64 [sample][lane][sum], into `sums`.
void fold_lanes(Tensor partial, double* sums);

}  // namespace voxwarp::gpu
