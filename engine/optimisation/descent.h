// The loops that optimise a pair on one level of its pyramid.
#pragma once

#include <functional>

#include "engine/optimisation/pyramid.h"

namespace voxwarp {

struct Descent {
  /// Of the parameters, which start at zero: a few numbers, or a field with its three channels.
  Shape shape;
  /// How far one step moves a parameter.
  double step_size;
  int steps;
  /// See AffineStage.
  double tolerance;
  /// Plain Adam moves every parameter by a whole step, however faint its gradient. It gets further
  /// than FieldAdam does, and a trace of noise changes where.
  bool is_plain = false;
};

/// Returns the parameters that it ends with.
Tensor descend(const Level& level, const Descent& descent,
               const std::function<Tensor(const Tensor& parameters)>& loss_of);

/// The same by BFGS, for the few numbers of a linear map that is nearly right. It takes a third of
/// the steps, but cannot leave a local minimum. It ends at a step shorter than `descent.tolerance`.
Tensor converge(const Level& level, const Descent& descent,
                const std::function<Tensor(const Tensor& parameters)>& loss_of);

/// Those of the terms that are tensors.
Tensor sum_of(std::initializer_list<Tensor> terms);

}  // namespace voxwarp
