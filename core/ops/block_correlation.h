#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// One float32 sample whose values lie around zero, and the 0 or 1 of each voxel that is known.
struct KnownImage {
  Tensor image;
  Tensor mask;
};

/// `b` where it is, and then moved back and forth along each axis.
constexpr int kPlacings = 7;

/// Cuts two images on one grid into cubes of `side` voxels, and compares each of `a` with `b` in
/// every placing, `distance` voxels away. Each placing has two channels: a weight from 0 to 1, and
/// that weight times the squared correlation. The weight is the share of the block that both know,
/// and is less where either varies by under a fifth of what it does as a whole. It has no gradient.
Tensor correlate_blocks(const KnownImage& a, const KnownImage& b, int side, int distance);

}  // namespace voxwarp
