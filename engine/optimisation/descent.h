// The one loop that optimises a pair: steps of Adam on one level of its pyramid.
#pragma once

#include "engine/optimisation/pyramid.h"
#include "models/objective.h"

namespace voxwarp {

/// A transform, and the parameters by which it may change at one level. They start at zero.
class Parametrisation {
 public:
  struct Freedom {
    Shape shape;
    /// How far one step moves a parameter.
    double step_size;
    /// Adam's beta_1.
    double momentum = 0.9;
  };

  virtual ~Parametrisation() = default;

  /// Levels come from coarse to fine.
  virtual Freedom enter(Level level) = 0;
  /// Records the gradient with respect to `parameters`.
  virtual Tensor loss(const Tensor& parameters) const = 0;
  /// Makes the change, after which zero stands for it.
  virtual void accept(const Tensor& parameters) = 0;
};

/// A stage's losses, on any level of its pyramid.
class StageObjective {
 public:
  StageObjective(const Losses& losses, const DataSetup& data);

  /// `field` leads from the pair's fixed voxels to its moving ones. Each gives no tensor if the
  /// stage has no such loss.
  Tensor of_images(const PairBatch& pair, const Tensor& field) const;
  Tensor of_guides(const PairBatch& pair, const Tensor& field) const;
  Tensor of_roughness(const Tensor& field) const;

 private:
  Tensor sum(const PairBatch& pair, const Tensor& field,
             std::initializer_list<std::string_view> kinds) const;

  Objective objective_;
  DataSetup data_;
};

/// Those of the terms that are tensors.
Tensor sum_of(std::initializer_list<Tensor> terms);

struct StoppingRule {
  int steps;
  /// See AffineStage.
  double tolerance;
};

void descend(Parametrisation& transform, Level level, StoppingRule rule);

}  // namespace voxwarp
