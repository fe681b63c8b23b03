#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// BFGS within a trust region, for up to twelve numbers of like scale. It needs only gradients, and
/// decides on the device, so no step waits for a GPU.
class QuasiNewton {
 public:
  /// No step is longer than four times the first.
  QuasiNewton(Tensor parameters, Tensor gradient, double first_step, double least_step);

  /// Moves the parameters, and zeroes the gradient. After a step below the least, they stay.
  void step();
  /// Waits for the device.
  bool has_converged() const;

 private:
  Tensor parameters_;
  Tensor gradient_;
  Tensor state_;
  double first_step_;
  double least_step_;
};

}  // namespace voxwarp
