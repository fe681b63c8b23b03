#include "core/ops/arithmetic.h"

#include "core/launch.h"
#include "core/ops/arithmetic_kernel.h"
#include "core/profile.h"
#include "core/tape.h"
#include "core/trace.h"

namespace voxwarp {
namespace {

void combine_into(const Tensor& out, const Tensor& a, float a_weight, const Tensor& b,
                  float b_weight) {
  expect_shape("combine: second term", b, a.shape(), a);
  with_activation_type(a.dtype(), [&]<class T>() {
    launch(a.device(), a.shape(),
           kernels::Combine<T>{a.data<T>(), b.data<T>(), a_weight, b_weight, out.data<T>()});
  });
}

}  // namespace

Tensor combine(const Tensor& a, float a_weight, const Tensor& b, float b_weight) {
  const OpScope op("arithmetic");
  Tensor out = a.like();
  combine_into(out, a, a_weight, b, b_weight);
  trace(out, {&a, &b}, traced::Combine{{a_weight, b_weight}});
  const GradientSink to_a = sink_of(a);
  const GradientSink to_b = sink_of(b);
  record(out, to_a || to_b, [=](const Tensor& gradient) {
    if (to_a) to_a->add(scale(gradient, a_weight));
    if (to_b) to_b->add(scale(gradient, b_weight));
  });
  return out;
}

Tensor add(const Tensor& a, const Tensor& b) { return combine(a, 1, b, 1); }

Tensor scale(const Tensor& x, float factor) {
  const OpScope op("arithmetic");
  if (factor == 1) return x;
  Tensor out = x.like();
  with_activation_type(x.dtype(), [&]<class T>() {
    launch(x.device(), x.shape(), kernels::Scale<T>{x.data<T>(), factor, out.data<T>()});
  });
  trace(out, {&x}, traced::Combine{{factor}});
  record(out, x, [=](const Tensor& gradient) { return scale(gradient, factor); });
  return out;
}

Tensor add_weighted(const Tensor& total, const Tensor& term, float weight) {
  return total ? combine(total, 1, term, weight) : scale(term, weight);
}

Tensor scale_samples(const Tensor& x, const Tensor& factors) {
  const OpScope op("arithmetic");
  expect_shape("scale_samples: factors", factors, Shape::per_sample(x.batch()), x);
  Tensor out = x.like();
  // Folding the channels into the rows gives the CPU long vectors.
  const Extent rows{x.extent().i * x.channels(), x.extent().j, x.extent().k};
  launch(x.device(), {x.batch(), rows, 1},
         kernels::ScaleSamples{x.data(), factors.data(), out.data()});
  record(out, x, [=](const Tensor& gradient) { return scale_samples(gradient, factors); });
  return out;
}

Tensor scale_components(const Tensor& field, const std::array<float, 3>& factors) {
  const OpScope op("arithmetic");
  expect_shape("scale_components: field", field, field.shape().with_channels(3), field);
  Tensor out = field.like();
  launch(field.device(), field.shape().with_channels(1),
         kernels::ScaleComponents{field.data(), {factors[0], factors[1], factors[2]}, out.data()});
  trace(out, {&field}, traced::ScaleComponents{factors});
  record(out, field, [=](const Tensor& gradient) { return scale_components(gradient, factors); });
  return out;
}

Tensor cast(const Tensor& x, DType dtype) {
  const OpScope op("cast");
  const DType source = x.dtype();
  if (source == dtype) return x;
  const bool widens = dtype == DType::float32;
  Tensor out = Tensor::uninitialised(x.device(), x.shape(), dtype);
  with_activation_type(widens ? source : dtype, [&]<class T>() {
    if (widens) return launch(x.device(), x.shape(), kernels::Widen<T>{x.data<T>(), out.data()});
    launch(x.device(), x.shape(), kernels::Narrow<T>{x.data(), out.data<T>()});
  });
  record(out, x, [=](const Tensor& gradient) { return cast(gradient, source); });
  return out;
}

Tensor filled(Device& device, const Shape& shape, float value) {
  Tensor out = Tensor::uninitialised(device, shape);
  launch(device, shape, kernels::Fill{value, out.data()});
  return out;
}

Tensor indicator(const Tensor& x, float low, float high) {
  const OpScope op("arithmetic");
  Tensor out = x.like();
  launch(x.device(), x.shape(), kernels::Indicate{x.data(), low, high, out.data()});
  return out;
}

Tensor one_hot(const Tensor& indices, int classes) {
  const OpScope op("one-hot");
  expect_shape("one_hot: indices", indices, indices.shape().with_channels(1), indices);
  Tensor out = indices.like(indices.shape().with_channels(classes));
  launch(out.device(), out.shape(), kernels::OneHot{indices.data(), out.data()});
  return out;
}

Tensor multiply_constants(const Tensor& a, const Tensor& b) {
  const OpScope op("arithmetic");
  expect_shape("multiply: second factor", b, a.shape(), a);
  Tensor out = a.like();
  launch(a.device(), a.shape(), kernels::Multiply{a.data(), b.data(), out.data()});
  return out;
}

Tensor divide_voxels(const Tensor& x, const Tensor& weights) {
  const OpScope op("arithmetic");
  expect_shape("divide_voxels: weights", weights, x.shape().with_channels(1), x);
  Tensor out = x.like();
  launch(x.device(), x.shape(), kernels::DivideVoxels{x.data(), weights.data(), out.data()});
  return out;
}

void add_into(const Tensor& total, const Tensor& a, const Tensor& b) {
  expect_shape("add_into: total", total, a.shape(), a);
  combine_into(total, a, 1, b, 1);
}

}  // namespace voxwarp
