// A deformation of one level of a pair: a stationary velocity on a grid of half the level's
// resolution, whose flow comes before the transform that the stage started from.
#pragma once

#include "engine/optimisation/pyramid.h"
#include "models/objective.h"

namespace voxwarp {

/// The displacement after unit time.
Tensor flow_of(const Tensor& velocity);

/// One start, and the pair's pyramid on grids that suit it.
struct Footing {
  Transform start;
  ImagePyramid pyramid;
  /// See WorkingPair::plane_normal().
  std::optional<Vec3> normal;
  /// What the velocity starts as, on any grid over the fixed one's space. No tensor for zero.
  Tensor velocity;
};

/// What a trial may vary of a stage.
struct FitSetting {
  /// Divides the image losses, and so leaves the balance of the regularisers and any labels.
  double stiffness = 1;
  /// In place of the stage's, and compared both ways round.
  std::optional<ImageLoss> image_loss;
  /// Multiplies the velocity's step size.
  double stride = 1;
};

class LevelFit {
 public:
  /// `stage` must outlive it.
  LevelFit(const DeformableStage& stage, const Footing& footing, int halvings);

  /// `velocity` after more steps. It may be of another level, and no tensor stands for at_rest().
  Tensor improved(const Tensor& velocity, const FitSetting& setting) const;
  /// Its flow on this level's grid, with a small displacement added at each voxel.
  Tensor detailed_flow(const Tensor& velocity, const FitSetting& setting) const;

  /// The footing's velocity.
  Tensor at_rest() const;
  /// From fixed voxels to moving ones.
  Tensor field_of(const Tensor& flow) const;

  Level level;

 private:
  class Loss;

  Tensor on_level(const Tensor& flow) const;
  /// `field` with a blurred change, which stays in the plane of two slices.
  Tensor changed(const Tensor& field, const Tensor& change, double blur) const;

  const DeformableStage& stage_;
  DataSetup data_;

  int halvings_;
  Tensor start_field_;
  Tensor first_velocity_;
  std::optional<std::array<float, 3>> ratios_;
  Extent free_ = Extent::cube(2);
};

}  // namespace voxwarp
