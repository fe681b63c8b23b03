#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// Adam for a field of vectors, with two changes. A vector's components share one scale, so no axis
/// is favoured. And a share of the whole field's mean square is added to each vector's own, so a
/// faint gradient takes a small step. Plain Adam takes a full one, which turns a trace of noise in
/// a blank region into millimetres.
class FieldAdam {
 public:
  /// Both are one sample of three channels.
  FieldAdam(Tensor field, Tensor gradient, double momentum);

  /// Moves the field by about `step_size` where its gradient is strong, and zeroes the gradient.
  void step(double step_size);

 private:
  Tensor field_;
  Tensor gradient_;
  Tensor means_;
  Tensor squares_;
  double momentum_;
  int steps_ = 0;
};

}  // namespace voxwarp
