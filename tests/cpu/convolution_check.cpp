#include "tests/cpu/convolution_check.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "core/random.h"
#include "core/tensor.h"

namespace voxwarp::test {
namespace {

// Of the root mean square of the exact result.
constexpr double kRmsTolerance = 1e-5;

std::vector<float> named_noise(const Shape& shape, std::string_view purpose) {
  RandomStream random({.purpose = purpose});
  std::vector<float> values(shape.elements());
  for (float& value : values) value = static_cast<float>(random.uniform(-1, 1));
  return values;
}

/// Calls visit(input offset, weights offset, output offset) for channel 0 of every product.
template <class Visit>
void for_each_product(const ConvolutionProblem& problem, const Visit& visit) {
  const Extent& out = problem.output.extent;
  for (Index voxel = 0; voxel < problem.output.batch * out.voxels(); ++voxel) {
    for (Index tap = 0; tap < problem.window.voxels(); ++tap) {
      Index source = voxel / out.voxels() * problem.input.extent.voxels();
      bool inside = true;
      for (int axis = 0; axis < 3; ++axis) {
        const Index at = problem.stride * (voxel / out.stride(axis) % out[axis]) +
                         tap / problem.window.stride(axis) % problem.window[axis] -
                         problem.pad_before[axis];
        inside = inside && at >= 0 && at < problem.input.extent[axis];
        source += at * problem.input.extent.stride(axis);
      }
      if (!inside) continue;
      visit(source * problem.input.channels, tap * problem.input.channels,
            voxel * problem.output.channels);
    }
  }
}

void expect_close(const char* what, const Tensor& result, const std::vector<double>& exact) {
  const std::vector<float> values = result.to_host();
  double error = 0;
  double size = 0;
  for (std::size_t e = 0; e < exact.size(); ++e) {
    error += (values[e] - exact[e]) * (values[e] - exact[e]);
    size += exact[e] * exact[e];
  }
  EXPECT_LE(std::sqrt(error), kRmsTolerance * std::sqrt(size)) << what;
}

Tensor poisoned(Device& device, const Shape& shape) {
  return Tensor::from_host(device, shape,
                           std::vector(shape.elements(), std::numeric_limits<float>::quiet_NaN()));
}

}  // namespace

ConvolutionProblem same_padded(int batch, Extent extent, int in, int out, int window, int stride) {
  return {.input = {batch, extent, in},
          .output = {batch, stride == 1 ? extent : extent.halved(), out},
          .window = Extent::cube(window),
          .stride = stride,
          .pad_before = Extent::cube((window - 1) / 2)};
}

std::string describe(const ConvolutionProblem& problem) {
  return fmt::format("{} to {}, window {}, stride {}, padding {}", to_string(problem.input),
                     to_string(problem.output), to_string(problem.window), problem.stride,
                     to_string(problem.pad_before));
}

void expect_matches_definition(Device& device, Convolver& convolver,
                               const ConvolutionProblem& problem) {
  SCOPED_TRACE(describe(problem));
  const std::vector<float> x = named_noise(problem.input, "input");
  const std::vector<float> w = named_noise(problem.weights(), "weights");
  const std::vector<float> dy = named_noise(problem.output, "output gradient");
  std::vector<double> y(dy.size());
  std::vector<double> dx(x.size());
  std::vector<double> dw(w.size());
  const Index filter = problem.weights().sample_elements();
  for_each_product(problem, [&](Index in, Index tap, Index out) {
    for (int o = 0; o < problem.output.channels; ++o) {
      for (int c = 0; c < problem.input.channels; ++c) {
        y[out + o] += double{w[o * filter + tap + c]} * x[in + c];
        dx[in + c] += double{w[o * filter + tap + c]} * dy[out + o];
        dw[o * filter + tap + c] += double{x[in + c]} * dy[out + o];
      }
    }
  });

  const Tensor input = Tensor::from_host(device, problem.input, x);
  const Tensor weights = Tensor::from_host(device, problem.weights(), w);
  const Tensor output_gradient = Tensor::from_host(device, problem.output, dy);
  const Tensor output = poisoned(device, problem.output);
  const Tensor input_gradient = poisoned(device, problem.input);
  const Tensor weights_gradient = poisoned(device, problem.weights());
  // Scratch memory is then full of NaN too, so any of it that is read unwritten shows.
  poisoned(device, Shape::vector(1 << 20));

  convolver.forward(problem, input, weights, output);
  expect_close("output", output, y);
  convolver.data_gradient(problem, output_gradient, weights, input_gradient);
  expect_close("input gradient", input_gradient, dx);
  convolver.weight_gradient(problem, input, output_gradient, weights_gradient);
  expect_close("weights gradient", weights_gradient, dw);
}

}  // namespace voxwarp::test
