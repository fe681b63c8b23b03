// What differs between the kinds of stage. A new kind is a struct in Stage and a plan_stage().
#pragma once

#include <memory>

#include "engine/optimisation/optimise.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {

/// A transform, and the parameters by which it may change at one level. They start at zero.
class Parametrisation {
 public:
  struct Freedom {
    Shape shape;
    /// How far one step moves a parameter.
    double step_size;
  };
  struct Trial {
    /// From the level's fixed voxels to its moving voxels.
    Tensor field;
    /// What the regularisers see; no tensor to leave them out.
    Tensor regularised;
  };

  virtual ~Parametrisation() = default;

  /// Levels come from coarse to fine.
  virtual Freedom enter(const PairPlacement& grids, Device& device) = 0;
  /// Records the gradient with respect to `parameters`.
  virtual Trial trial(const Tensor& parameters) const = 0;
  /// Makes the change, after which zero stands for it.
  virtual void accept(const Tensor& parameters) = 0;
  virtual Transform transform() const = 0;
};

struct StagePlan {
  /// Of the finest level.
  PairPlacement grids;
  int levels = 1;
  /// How many of them, from the coarsest, take twice the stage's steps.
  int long_levels = 0;
  /// All are tried at the coarsest level.
  std::vector<std::unique_ptr<Parametrisation>> candidates;
};

StagePlan plan_stage(const AffineStage& stage, const Pair& pair, const Transform& start,
                     const WorkingSpace& space);
StagePlan plan_stage(const DeformableStage& stage, const Pair& pair, const Transform& start,
                     const WorkingSpace& space);

}  // namespace voxwarp
