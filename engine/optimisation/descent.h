// The one loop that optimises a pair: steps of Adam on one level of its pyramid.
#pragma once

#include <functional>

#include "engine/optimisation/pyramid.h"

namespace voxwarp {

struct Descent {
  /// Of the parameters, which start at zero.
  Shape shape;
  /// How far one step moves a parameter.
  double step_size;
  int steps;
  /// See AffineStage.
  double tolerance;
  /// Adam's beta_1.
  double momentum = 0.9;
};

struct Minimum {
  Tensor parameters;
  /// At the last step, if there was one.
  Tensor loss;
};

Minimum descend(const Level& level, const Descent& descent,
                const std::function<Tensor(const Tensor& parameters)>& loss_of);

/// Those of the terms that are tensors.
Tensor sum_of(std::initializer_list<Tensor> terms);

}  // namespace voxwarp
