#include "models/operators.h"

#include <cmath>

#include "core/cpu/simd.h"
#include "core/launch.h"
#include "core/ops/arithmetic.h"
#include "core/ops/losses/overlap.h"
#include "core/ops/strided_kernel.h"
#include "core/ops/warp.h"
#include "core/tape.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

using kernels::Strided;

enum class Holds { values, field };

/// The other library's last axis is its fastest, so it becomes our i, and a field's components are
/// read backwards to match. No op depends on the order of the axes, and nothing is transposed.
Strided as_ours(const ForeignArray& array, Holds holds) {
  const auto& [data, sizes, strides] = array;
  const bool is_field = holds == Holds::field;
  return {data + (is_field ? 2 * strides[1] : 0),
          {sizes[0], {sizes[4], sizes[3], sizes[2]}, sizes[1]},
          strides[0],
          strides[4],
          strides[3],
          strides[2],
          is_field ? -strides[1] : strides[1]};
}

bool is_dense(const Strided& array) {
  const auto& [batch, extent, channels] = array.shape;
  Index dense = 1;
  for (const auto& [size, stride] : {std::pair{channels, array.c},
                                     {extent.i, array.i},
                                     {extent.j, array.j},
                                     {extent.k, array.k},
                                     {batch, array.n}}) {
    if (size > 1 && stride != dense) return false;
    dense *= size;
  }
  return true;
}

bool can_borrow(const Strided& array, const Device& device) {
  if (!is_dense(array)) return false;
  // Memory is readable to the end of its page.
  constexpr std::uintptr_t kSmallestPage = 4096;
  const auto last = reinterpret_cast<std::uintptr_t>(array.data + array.shape.elements()) - 1;
  return device.kind() == DeviceKind::gpu ||
         last % kSmallestPage + cpu::kReadableBytesPastEnd < kSmallestPage;
}

Tensor taken_in(const Strided& array, Device& device) {
  if (can_borrow(array, device)) return Tensor::borrowed(device, array.shape, array.data);
  Tensor dense = Tensor::uninitialised(device, array.shape);
  launch(device, array.shape.with_channels(1), kernels::GatherStrided{array, dense.data()});
  return dense;
}

void hand_out(const Tensor& dense, const Strided& array) {
  expect_shape("an operator's result", dense, array.shape, dense);
  if (is_dense(array)) return dense.device().copy(array.data, dense.raw(), dense.bytes());
  launch(dense.device(), array.shape.with_channels(1),
         kernels::ScatterStrided{dense.data(), array});
}

Holds argument_holds(const Operator& op, std::size_t position) {
  const bool is_image = holds_alternative<ImageLoss>(op) ||
                        (holds_alternative<operators::Warp>(op) && position == 0) ||
                        (holds_alternative<operators::LabelMapDice>(op) && position < 2);
  return is_image ? Holds::values : Holds::field;
}

Holds result_holds(const Operator& op) {
  const bool is_field =
      holds_alternative<operators::Integrate>(op) || holds_alternative<operators::Compose>(op);
  return is_field ? Holds::field : Holds::values;
}

Strided argument_of(const OperatorCall& call, std::size_t position) {
  return as_ours(call.arguments.at(position), argument_holds(call.op, position));
}

using Tensors = std::vector<Tensor>;

Tensors arguments_of(const OperatorCall& call, Device& device) {
  Tensors all;
  for (std::size_t n = 0; n < call.arguments.size(); ++n)
    all.push_back(taken_in(argument_of(call, n), device));
  return all;
}

Tensor result_of(const operators::Warp& op, const Tensors& in) {
  return warp(in[0], in[1], op.outside);
}
Tensor result_of(const operators::Integrate& op, const Tensors& in) {
  return integrate(in[0], op.squarings);
}
Tensor result_of(const operators::Compose&, const Tensors& in) { return compose(in[0], in[1]); }
Tensor result_of(const operators::LabelMapDice& op, const Tensors& in) {
  const loss::Dice usual;
  return warped_overlap_loss({in[1], in[0], op.classes}, in[2],
                             {OverlapScore::Kind::dice, 0, static_cast<float>(usual.smooth_nr),
                              static_cast<float>(usual.smooth_dr), op.squared});
}

Tensor result_of(const Regularization& loss, const Tensors& in) {
  return roughness_of(loss, in[0]);
}
Tensor result_of(const ImageLoss& loss, const Tensors& in) {
  return compare_images(loss, {in[0], in[1], in.size() > 2 ? in[2] : Tensor()});
}

Tensor result_of(const Operator& op, const Tensors& in) {
  return std::visit([&](const auto& own) { return result_of(own, in); }, op);
}

template <class Function>
Tensor gradient_through(const Tensor& x, Tensor upstream, const Function& function) {
  Tape tape;
  const Tensor varied = with_gradient(x);
  const GradientSink result = function(varied).gradient_slot();
  tape.backward(result, std::move(upstream));
  return varied.gradient_slot()->take();
}

Tensor squared(Tensor field, int times) {
  for (int n = 0; n < times; ++n) field = compose(field, field);
  return field;
}

/// A tape would keep the field of every squaring. This keeps the middle one, and makes the others
/// again.
Tensor velocity_gradient(const Strided& velocity, int squarings, Tensor gradient) {
  Device& device = gradient.device();
  const float factor = std::ldexp(1.0F, -squarings);
  const auto first = [&] { return scale(taken_in(velocity, device), factor); };
  const int middle = squarings / 2;
  Tensor kept = squared(first(), middle);
  for (int step = squarings - 1; step >= 0; --step) {
    const Tensor field = step < middle ? squared(first(), step) : squared(kept, step - middle);
    if (step == middle) kept = {};
    gradient =
        gradient_through(field, std::move(gradient), [](const Tensor& x) { return compose(x, x); });
  }
  return scale(gradient, factor);
}

kernels::StridedSampling sampling_of(const OperatorCall& call) {
  return {argument_of(call, 0), argument_of(call, 1), std::get<operators::Warp>(call.op).outside};
}

}  // namespace

void evaluate(const OperatorCall& call, const ForeignArray& result, Device& device) {
  const Strided out = as_ours(result, result_holds(call.op));
  // A warp reads each value about once, so a copy into our layout would cost more than it saves.
  if (holds_alternative<operators::Warp>(call.op))
    return launch(device, out.shape.with_channels(1), kernels::StridedWarp{sampling_of(call), out});
  hand_out(result_of(call.op, arguments_of(call, device)), out);
}

void differentiate(const OperatorCall& call, int argument, const ForeignArray& result_gradient,
                   const ForeignArray& gradient, Device& device) {
  const Strided upstream = as_ours(result_gradient, result_holds(call.op));
  const Strided out = as_ours(gradient, argument_holds(call.op, argument));
  if (holds_alternative<operators::Warp>(call.op) && argument == 1) {
    return launch(device, out.shape.with_channels(1),
                  kernels::StridedWarpFieldGradient{sampling_of(call), upstream, out});
  }
  if (const auto* op = std::get_if<operators::Integrate>(&call.op))
    return hand_out(
        velocity_gradient(argument_of(call, 0), op->squarings, taken_in(upstream, device)), out);
  Tensors in = arguments_of(call, device);
  // The image losses are symmetric, and give a gradient to their second image alone.
  if (holds_alternative<ImageLoss>(call.op) && argument == 0) std::swap(in[0], in[argument = 1]);
  const auto with_varied = [&](const Tensor& x) {
    Tensors varied = in;
    varied[argument] = x;
    return result_of(call.op, varied);
  };
  hand_out(gradient_through(in[argument], taken_in(upstream, device), with_varied), out);
}

}  // namespace voxwarp
