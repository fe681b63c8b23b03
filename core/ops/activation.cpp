#include "core/ops/activation.h"

#include "core/launch.h"
#include "core/ops/activation_kernel.h"
#include "core/profile.h"
#include "core/tape.h"
#include "core/trace.h"

namespace voxwarp {
namespace {

Tensor sum_per_channel(const Tensor& x) {
  Tensor out = Tensor::uninitialised(x.device(), Shape::vector(x.channels()));
  with_activation_type(x.dtype(), [&]<class T>() {
    const Tensor sums = reduce(x.device(), x.shape(), kernels::SumValues<T>{x.data<T>()});
    launch(x.device(), out.shape(),
           kernels::SumOverSamples{sums.data<double>(), x.batch(), x.channels(), 1, 0, out.data()});
  });
  return out;
}

Tensor through_rectifier(const Tensor& out_gradient, const Tensor& out, Rectifier rectifier) {
  Tensor gradient = reuse(out_gradient);
  with_activation_type(out.dtype(), [&]<class T>() {
    launch(out.device(), out.shape(),
           kernels::RectifierGradient<T>{out.data<T>(), out_gradient.data<T>(), rectifier.slope,
                                         gradient.data<T>()});
  });
  return gradient;
}

}  // namespace

Tensor add_bias(Tensor x, const Tensor& bias, Rectifier rectifier) {
  const OpScope op("bias");
  expect_shape("add_bias: bias", bias, Shape::vector(x.channels()), x);
  Tensor out = reuse(x);
  with_activation_type(x.dtype(), [&]<class T>() {
    launch(x.device(), x.shape(),
           kernels::AddBias<T>{x.data<T>(), bias.data(), rectifier.slope, out.data<T>()});
  });
  trace(out, {&x}, traced::AddBias{bias});
  trace(out, {&out}, traced::Rectify{rectifier.slope});
  const GradientSink to_x = sink_of(x);
  const GradientSink to_bias = sink_of(bias);
  const Tensor rectified = rectifier.slope != 1 ? out : Tensor();
  record(out, to_x || to_bias, [=](Tensor gradient) {
    if (rectified) gradient = through_rectifier(gradient, rectified, rectifier);
    if (to_bias) to_bias->add(sum_per_channel(gradient));
    if (to_x) to_x->add(std::move(gradient));
  });
  return out;
}

Tensor foreground_softmax(const Tensor& logits) {
  const OpScope op("softmax");
  const Shape voxels = logits.shape().with_channels(1);
  Tensor out = logits.like();
  launch(out.device(), voxels,
         kernels::ForegroundSoftmax{logits.data(), logits.channels(), out.data()});
  record(out, logits, [voxels, out](const Tensor& out_gradient) {
    Tensor gradient = reuse(out_gradient);
    launch(
        out.device(), voxels,
        kernels::SoftmaxGradient{out.data(), out_gradient.data(), out.channels(), gradient.data()});
    return gradient;
  });
  return out;
}

}  // namespace voxwarp
