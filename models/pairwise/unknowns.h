#pragma once

#include "core/optim/optimizer.h"

namespace voxwarp {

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

}  // namespace voxwarp
