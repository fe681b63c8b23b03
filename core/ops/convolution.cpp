#include "core/ops/convolution.h"

#include "core/convolver.h"
#include "core/device.h"
#include "core/error.h"
#include "core/gpu/tile_convolver.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/profile.h"
#include "core/tape.h"
#include "core/trace.h"

namespace voxwarp {
namespace {

ConvolutionProblem problem_for(const Shape& input, const Tensor& weights, DType activations,
                               const ConvolutionOptions& options) {
  ConvolutionProblem problem{.input = input,
                             .output = input.with_channels(weights.batch()),
                             .window = weights.extent(),
                             .stride = options.stride,
                             .dtype = activations};
  for (int axis = 0; axis < 3; ++axis) {
    const int size = input.extent[axis];
    const int window = problem.window[axis];
    const int covered = options.padding == Padding::valid ? size - window + 1 : size;
    expect(covered > 0, "convolve: a window of {} does not fit in {} voxels", window, size);
    const int outputs = (covered + options.stride - 1) / options.stride;
    const int zeros = std::max(0, (outputs - 1) * options.stride + window - size);
    problem.output.extent[axis] = outputs;
    problem.pad_before[axis] = options.padding == Padding::centred ? window / 2 : zeros / 2;
  }
  if (options.in_float32 && !gpu::runs_in_tiles(weights.device(), problem))
    problem.dtype = DType::float32;
  return problem;
}

Convolver& convolver_for(Device& device, const ConvolutionProblem& problem) {
  return gpu::runs_in_tiles(device, problem) ? gpu::tile_convolver() : device.convolver();
}

// A converted copy is made again for the backward pass rather than kept, unless there is room.
Tensor operand(const Tensor& tensor, const ConvolutionProblem& problem) {
  const GradientSink& slot = tensor.gradient_slot();
  if (slot && slot->staged_values && slot->staged_values.dtype() == problem.dtype)
    return slot->staged_values;
  return cast(tensor.detached(), problem.dtype);
}

/// For the output's gradient.
Tensor output_operand(const Tensor& tensor, const ConvolutionProblem& problem) {
  return gpu::runs_in_tiles(tensor.device(), problem) ? tensor : operand(tensor, problem);
}

Tensor forward(const ConvolutionProblem& problem, const Tensor& input, const Tensor& weights,
               Tensor output) {
  convolver_for(input.device(), problem)
      .forward(problem, operand(input, problem), operand(weights, problem), output);
  return output;
}

Tensor data_gradient(const ConvolutionProblem& problem, const Tensor& output_gradient,
                     const Tensor& weights) {
  Tensor gradient = Tensor::uninitialised(weights.device(), problem.input, problem.dtype);
  convolver_for(weights.device(), problem)
      .data_gradient(problem, output_operand(output_gradient, problem), operand(weights, problem),
                     gradient);
  return gradient;
}

void add_weight_gradient(GradientSlot& slot, const ConvolutionProblem& problem, const Tensor& input,
                         const Tensor& output_gradient) {
  const bool is_staged = slot.staged_gradient && slot.staged_gradient.dtype() == problem.dtype;
  const Tensor gradient =
      is_staged ? std::exchange(slot.staged_gradient, {})
                : Tensor::uninitialised(input.device(), problem.weights(), problem.dtype);
  convolver_for(input.device(), problem)
      .weight_gradient(problem, operand(input, problem), output_operand(output_gradient, problem),
                       gradient);
  if (!is_staged) slot.add(cast(gradient, DType::float32));
}

void add_both_gradients(GradientSlot& to_input, GradientSlot& to_weights,
                        const ConvolutionProblem& problem, const Tensor& input,
                        const Tensor& weights, const Tensor& output_gradient) {
  Tensor of_input = input.like();
  Tensor of_weights = weights.like();
  input.device().convolver().both_gradients(problem, {&input, &weights, &output_gradient}, of_input,
                                            of_weights);
  to_weights.add(std::move(of_weights));
  to_input.add(std::move(of_input));
}

/// Along an axis of one voxel, only the tap that meets it, and not those that meet padding alone.
Tensor taps_that_count(const ConvolutionProblem& problem, const Tensor& weights) {
  const Extent input = problem.input.extent;
  const auto has_idle_taps = [&](int axis) { return input[axis] == 1 && problem.window[axis] > 1; };
  // A trace names the weights as they are stored.
  if (Trace::current() != nullptr || !(has_idle_taps(0) || has_idle_taps(1) || has_idle_taps(2)))
    return weights;
  const std::string name =
      fmt::format("taps {} on {}", to_string(problem.pad_before), to_string(input));
  return map_axes(weights, name, [&](int axis) {
    const int window = problem.window[axis];
    AxisMatrix picks(has_idle_taps(axis) ? 1 : window, window);
    for (int n = 0; n < (has_idle_taps(axis) ? 1 : window); ++n)
      picks(n, has_idle_taps(axis) ? problem.pad_before[axis] : n) = 1;
    return picks;
  });
}

Tensor convolve_with(const Tensor& x, const Tensor& weights, const ConvolutionOptions& options,
                     const Tensor& bias, Rectifier rectifier) {
  const ConvolutionProblem problem = problem_for(x.shape(), weights, x.dtype(), options);
  expect_shape("convolve: weights", weights, problem.weights(), x);
  expect(bias || rectifier.slope == 1, "a convolution without a bias has no activation");
  if (bias) expect_shape("convolve: bias", bias, Shape::vector(weights.batch()), x);
  const Tensor kept = x.device().can_spare(2 * x.bytes()) ? operand(x, problem) : x;
  Tensor out = Tensor::uninitialised(x.device(), problem.output,
                                     options.in_float32 ? DType::float32 : x.dtype());
  const bool adds_in_passing = bias && gpu::runs_in_tiles(x.device(), problem);
  if (adds_in_passing) {
    gpu::convolve_in_tiles(problem, {kept, operand(weights, problem), out}, bias, rectifier.slope);
  } else {
    forward(problem, kept, weights, out);
  }
  trace(out, {&x}, traced::Convolve{problem, weights});
  const GradientSink to_x = sink_of(x);
  const GradientSink to_weights = sink_of(weights);
  record(out, to_x || to_weights,
         [=, input = SavedInput(kept), dtype = x.dtype()](const Tensor& gradient) {
           if (to_weights && to_x && weights.device().kind() == DeviceKind::cpu &&
               dtype == DType::float32)
             return add_both_gradients(*to_x, *to_weights, problem, input.values(), weights,
                                       gradient);
           if (to_weights) add_weight_gradient(*to_weights, problem, input.values(), gradient);
           if (to_x) to_x->add(cast(data_gradient(problem, gradient, weights), dtype));
         });
  if (adds_in_passing) return recorded_as_biased(out.detached(), out, bias, rectifier);
  return bias ? add_bias(std::move(out), bias, rectifier) : out;
}

}  // namespace

Tensor convolve(const Tensor& x, const Tensor& weights, const ConvolutionOptions& options,
                const Tensor& bias, Rectifier rectifier) {
  const OpScope op("convolution");
  const ConvolutionProblem whole = problem_for(x.shape(), weights, x.dtype(), options);
  return convolve_with(x, taps_that_count(whole, weights), options, bias, rectifier);
}

Tensor convolve_transposed(const Tensor& x, const Tensor& weights, Extent extent,
                           const ConvolutionOptions& options) {
  const OpScope op("convolution");
  expect(!options.in_float32, "convolve_transposed keeps the type of its input");
  const ConvolutionProblem problem =
      problem_for({x.batch(), extent, weights.channels()}, weights, x.dtype(), options);
  expect_shape("convolve_transposed: input", x, problem.output, weights);
  Tensor out = data_gradient(problem, x, weights);
  trace(out, {&x}, traced::Convolve{problem, weights, true});
  const GradientSink to_x = sink_of(x);
  const GradientSink to_weights = sink_of(weights);
  record(out, to_x || to_weights, [=, input = SavedInput(x)](const Tensor& gradient) {
    if (to_weights) add_weight_gradient(*to_weights, problem, gradient, input.values());
    if (to_x) to_x->add(forward(problem, gradient, weights, gradient.like(problem.output)));
  });
  return out;
}

}  // namespace voxwarp
