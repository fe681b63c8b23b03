// Ops on noise, for comparing one way of computing them with another.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/gpu/accelerator.h"
#include "core/tensor.h"

namespace voxwarp::gpu {

/// Makes an op's arguments, the same on every device and in every precision: their values are
/// multiples of 1/64, which all the floating-point types hold exactly.
struct TrialInputs {
  Device& device;
  DType activations;
  std::vector<Tensor> variables;
  int made = 0;

  /// Float32 noise from -1 to 1, without a gradient.
  Tensor constant(const Shape& shape);
  /// The same with a gradient, which the trial compares.
  Tensor variable(const Shape& shape);
  /// A variable in the type of the activations.
  Tensor activation(const Shape& shape);
};

struct Trial {
  const char* name;
  std::function<Tensor(TrialInputs&)> run;
  /// Cards with less memory leave it out.
  std::size_t card_bytes = 0;
};

/// The op's output, then the gradient of each variable.
using TrialResult = std::vector<std::vector<float>>;

TrialResult run_trial(const Trial& trial, Device& device, DType activations);

/// The worst, over the tensors, of the largest difference as a share of the largest expected value.
/// Infinite if `found` holds a NaN.
double relative_error(const TrialResult& found, const TrialResult& expected);

/// A few roundings of the type; for float32, the error of sums of millions of terms.
double tolerance(Precision precision);

/// Runs each family of tuned kernels beside the plain ones, on volumes of the shape of `image`. One
/// that disagrees is named in a warning, and turned off.
void check_tuned_kernels(Accelerator& device, Precision precision,
                         const Shape& image = {2, {35, 9, 3}, 1});

}  // namespace voxwarp::gpu
