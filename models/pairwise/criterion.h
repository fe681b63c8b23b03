// What the affine and the deformable search for one pair's transform share.
#pragma once

#include "core/config/options.h"
#include "core/optim/optimizer.h"
#include "models/objective.h"

namespace voxwarp {

/// The image losses and regularisers of a section like train.loss.
class Criterion {
 public:
  /// Fills in defaults that suit one pair, and refuses losses that need labels or points.
  Criterion(const Options& loss, const DataSetup& data);

  Tensor dissimilarity(const PairBatch& pair, const Tensor& field) const;
  /// No tensor if there is no regulariser.
  Tensor roughness(const Tensor& field) const;

 private:
  Tensor sum_of(std::string_view kind, const PairBatch& pair, const Tensor& field) const;

  Objective objective_;
};

/// Values that Adam moves by about `step` at a time, less and less towards the end.
class Unknowns {
 public:
  /// They start at zero.
  Unknowns(Device& device, const Shape& shape, double step, int steps);

  /// Its gradient collects in gradient().
  const Tensor& values() const { return values_; }
  const Tensor& gradient() const { return gradient_; }
  /// Takes the next of the `steps`.
  void descend();

 private:
  Tensor values_;
  Tensor gradient_;
  Optimizer optimizer_;
  int steps_;
  int taken_ = 0;
};

/// The images and masks of `pair` on grids that are halved `times` times. An axis is not halved to
/// fewer than eight voxels.
PairBatch coarsened(PairBatch pair, int times);

}  // namespace voxwarp
