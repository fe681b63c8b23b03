#pragma once

#include "models/pairwise/criterion.h"

namespace voxwarp {

struct VelocityOptions {
  /// Each has half the resolution of the next.
  int levels = 3;
  /// At the finest level. Coarser ones, which cost little, take twice as many.
  int steps = 40;
  /// In voxels of the velocity's grid: how far a step moves it, and the Gaussian that smooths it.
  double step_voxels = 0.3;
  double blur_voxels = 0.5;
};

/// The field that minimises `criterion` for one pair: the flow of a smooth stationary velocity,
/// followed by `start` if there is one. The velocity lives on a grid of half the level's
/// resolution, and is what the regularisers see. With `start`, or with grids of two sizes, there is
/// one level.
Tensor optimise_field(const PairBatch& pair, const Tensor& start, const Criterion& criterion,
                      const VelocityOptions& options);

}  // namespace voxwarp
