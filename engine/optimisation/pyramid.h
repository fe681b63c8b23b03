// The grids on which one pair is optimised, and the pair on each of them.
#pragma once

#include "data/preprocess/placement.h"
#include "engine/optimisation/working_pair.h"
#include "models/pair_batch.h"
#include "voxwarp/losses.h"

namespace voxwarp {

/// Covers the same block of space as `grid`, with voxels of about `spacing_mm` along every axis
/// that has more than one. An InputError if that takes more voxels than can be optimised.
Grid at_spacing(const Grid& grid, double spacing_mm);

/// The mean spacing of those axes, or a wider one if there would be more than `most_voxels`.
double spacing_for(const Grid& grid, double most_voxels = HUGE_VAL);

/// In the fixed scan's world, the spacing of the detail that both scans resolve. Finer detail of
/// one could be matched to nothing but the other's blur.
double shared_spacing_mm(const WorkingPair& pair, const Affine& fixed_to_moving);

/// The most that two transforms differ, halfway from the grid's middle to each of its faces.
double distance_mm(const Transform& a, const Transform& b, const Grid& grid);

/// The finest grids of a linear stage or a search: along each scan's own axes, at like spacings.
PairPlacement linear_grids(const WorkingPair& pair, Sampling sampling);

/// By a Gaussian of `sigma` voxels, which may be 0.
Tensor blurred(const Tensor& x, double sigma);

/// A linear map of the known voxels alone, such as a blur, and the share of each result that is
/// known. The unknown ones must be zero.
struct KnownMean {
  KnownMean(const ScanBatch& scan, const std::function<Tensor(const Tensor&)>& map);

  Tensor share;
  Tensor image;
};

struct Level {
  /// Each mask also leaves out what lies beyond its scan.
  PairBatch pair;
  PairPlacement grids;
};

class ImagePyramid {
 public:
  /// It takes the labels and the points only if `losses` use them. `cubic` is for grids that cover
  /// each scan along its own axes, as linear_grids() do.
  ImagePyramid(const WorkingPair& pair, const PairPlacement& finest, const Losses& losses,
               Device& device, Interpolation interpolation = Interpolation::linear);

  const DataSetup& setup() const { return setup_; }
  /// With the grids halved `halvings` times. No axis is halved to fewer than eight voxels.
  Level level(int halvings) const;
  /// The most halvings that leave this many known voxels, and still change the grid.
  int halvings_for(double fewest_voxels) const;
  /// About how many of that level's voxels are known, in the scan that has fewer.
  double known_voxels(int halvings) const;

 private:
  DataSetup setup_;
  Level finest_;
  double known_share_ = 1;
  Points moving_points_;
  Points fixed_points_;
};

}  // namespace voxwarp
