// The grids on which one pair is optimised, and the pair on each of them.
#pragma once

#include "data/preprocess/placement.h"
#include "models/pair_batch.h"
#include "voxwarp/losses.h"

namespace voxwarp {

/// Covers the same block of space as `grid`, with voxels of about `spacing_mm` along every axis
/// that has more than one. An InputError if that takes more voxels than can be optimised.
Grid at_spacing(const Grid& grid, double spacing_mm);

/// The mean spacing of those axes, or a wider one if there would be more than `most_voxels`.
double spacing_for(const Grid& grid, double most_voxels = HUGE_VAL);

struct Level {
  /// Each mask also leaves out what lies beyond its scan.
  PairBatch pair;
  PairPlacement grids;
};

class ImagePyramid {
 public:
  /// It takes the labels and the points only if `losses` use them.
  ImagePyramid(const Pair& pair, const PairPlacement& finest, const Losses& losses,
               const IntensityScaling& intensity, Device& device);

  const DataSetup& setup() const { return setup_; }
  /// With the grids halved `halvings` times. No axis is halved to fewer than eight voxels.
  Level level(int halvings) const;

 private:
  DataSetup setup_;
  Level finest_;
  Points moving_points_;
  Points fixed_points_;
};

}  // namespace voxwarp
