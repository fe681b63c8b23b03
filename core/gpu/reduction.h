// A reduction on a GPU splits each sample's voxels into interleaved lanes, so that neighbouring
// threads read neighbouring elements whatever the number of channels. The tuned kernel adds up each
// block's lanes by a tree, and the plain one leaves them all. What is left is folded in float64.
// The order depends only on the shape of one sample.
#pragma once

#include "core/shape.h"
#include "core/tensor.h"

namespace voxwarp::gpu {

/// The domain of the plain kernel: extent.i counts the lanes.
Shape lanes_for(const Shape& domain);

/// A block's threads are `rows` of `columns`. Each column is a pack of channels, and each row a
/// lane.
struct BlockLayout {
  /// For packs of `width` channels, each with so many `terms`.
  BlockLayout(const Shape& domain, int width, int terms);

  int columns;
  int rows;
  /// How many blocks lie side by side, to cover the channels.
  int groups;
  /// For each sample and group.
  int blocks;
};

/// Adds up the lanes of `partial`, a float32 or float64 [sample][lane][sum], into `sums`.
void fold_lanes(Tensor partial, double* sums);

}  // namespace voxwarp::gpu
