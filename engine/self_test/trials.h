#pragma once

#include <functional>
#include <vector>

#include "core/device.h"
#include "core/tensor.h"

namespace voxwarp {

/// Makes an op's arguments, the same on every device and in every precision: their values are
/// multiples of 1/64, which all the floating-point types hold exactly.
class TrialInputs {
 public:
  TrialInputs(Device& device, DType activations) : device_(device), activations_(activations) {}

  /// Float32 noise from -1 to 1, without a gradient.
  Tensor constant(const Shape& shape);
  /// The same with a gradient, which the trial compares.
  Tensor variable(const Shape& shape);
  /// A variable in the type of the activations.
  Tensor activation(const Shape& shape);

  const std::vector<Tensor>& variables() const { return variables_; }

 private:
  Device& device_;
  DType activations_;
  std::vector<Tensor> variables_;
  int made_ = 0;
};

/// One op on noise.
struct Trial {
  const char* name;
  std::function<Tensor(TrialInputs&)> run;
  /// Cards with less memory leave it out.
  std::size_t card_bytes = 0;
};

const std::vector<Trial>& trials();

/// The op's output, then the gradient of each variable.
using TrialResult = std::vector<std::vector<float>>;

TrialResult run_trial(const Trial& trial, Device& device, DType activations);

/// The worst, over the tensors, of the largest difference as a share of the largest expected value.
/// Infinite if `found` holds a NaN.
double relative_error(const TrialResult& found, const TrialResult& expected);

}  // namespace voxwarp
