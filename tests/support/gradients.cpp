#include "tests/support/gradients.h"

#include <cmath>

#include "core/device.h"
#include "core/ops/arithmetic.h"
#include "core/tape.h"

namespace voxwarp::test {
namespace {

Sample output_weights(const Shape& shape) { return noise(shape, 1000, -0.5, 1.5); }

Tensors upload(const Differentiable& subject, Device& device) {
  device.make_current();
  Tensors tensors;
  for (const Sample& input : subject.inputs) tensors.push_back(with_gradient(input.on(device)));
  for (const Sample& constant : subject.constants) tensors.push_back(constant.on(device));
  return tensors;
}

double weighted_output(Differentiable subject, Device& device, std::size_t input,
                       const Sample& direction, double distance) {
  std::vector<float>& values = subject.inputs[input].values;
  for (std::size_t n = 0; n < values.size(); ++n) {
    values[n] += static_cast<float>(distance * direction.values[n]);
  }
  const Tensor output = subject.function(upload(subject, device));
  return dot(floats_of(output), output_weights(output.shape()).values);
}

}  // namespace

ForwardAndBack run_forward_and_back(const Differentiable& subject, Device& device) {
  const Tensors tensors = upload(subject, device);
  Tape tape;
  const Tensor output = subject.function(tensors);
  ForwardAndBack result{floats_of(output)};
  tape.backward(output, cast(output_weights(output.shape()).on(device), output.dtype()));
  for (std::size_t n = 0; n < subject.inputs.size(); ++n) {
    const Tensor gradient = tensors[n].gradient_slot()->take();
    result.gradients.push_back(gradient ? floats_of(gradient)
                                        : std::vector<float>(tensors[n].elements()));
  }
  return result;
}

testing::AssertionResult matches_finite_differences(const Differentiable& subject, Device& device,
                                                    double step, double tolerance) {
  constexpr int kDirections = 3;
  const ForwardAndBack analytic = run_forward_and_back(subject, device);
  for (std::size_t input = 0; input < subject.inputs.size(); ++input) {
    const std::vector<float>& gradient = analytic.gradients[input];
    // A uniform draw from [-1, 1) has a mean square of 1/3.
    const double typical = std::sqrt(dot(gradient, gradient) / 3);
    for (int trial = 0; trial < kDirections; ++trial) {
      const Sample direction = noise(subject.inputs[input].shape, 2000 + trial);
      const double numeric = (weighted_output(subject, device, input, direction, step) -
                              weighted_output(subject, device, input, direction, -step)) /
                             (2 * step);
      const double derived = dot(gradient, direction.values);
      if (const double error = std::abs(derived - numeric) / typical; !(error <= tolerance)) {
        return testing::AssertionFailure()
               << "input " << input << ": the gradient gives " << derived
               << " and finite differences give " << numeric << ", a relative error of " << error;
      }
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult agree(const ForwardAndBack& got, const ForwardAndBack& wanted,
                               double tolerance) {
  if (const double error = relative_error(got.output, wanted.output); !(error <= tolerance)) {
    return testing::AssertionFailure() << "the output has a relative error of " << error;
  }
  for (std::size_t n = 0; n < wanted.gradients.size(); ++n) {
    const double error = relative_error(got.gradients[n], wanted.gradients[n]);
    if (!(error <= tolerance)) {
      return testing::AssertionFailure()
             << "gradient " << n << " has a relative error of " << error;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace voxwarp::test
