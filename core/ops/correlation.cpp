#include "core/ops/correlation.h"

#include "core/launch.h"
#include "core/ops/correlation_kernel.h"
#include "core/profile.h"
#include "core/tape.h"

namespace voxwarp {
namespace {

Tensor gradient_given(const Tensor& other, int sign, const Tensor& out_gradient) {
  Tensor gradient = other.like();
  with_activation_type(other.dtype(), [&]<class T>() {
    launch(other.device(), other.shape(),
           kernels::CorrelationGradient<T>{other.shape(), sign, other.data<T>(),
                                           out_gradient.data<T>(), gradient.data<T>()});
  });
  return gradient;
}

}  // namespace

Tensor local_correlation(const Tensor& fixed, const Tensor& moving) {
  const OpScope op("correlation");
  expect_shape("local_correlation: moving", moving, fixed.shape(), fixed);
  Tensor out = fixed.like(fixed.shape().with_channels(kCorrelationChannels));
  with_activation_type(fixed.dtype(), [&]<class T>() {
    launch(fixed.device(), out.shape(),
           kernels::Correlate<T>{fixed.shape(), fixed.data<T>(), moving.data<T>(), out.data<T>()});
  });
  const GradientSink to_fixed = sink_of(fixed);
  const GradientSink to_moving = sink_of(moving);
  record(out, to_fixed || to_moving, [=](const Tensor& gradient) {
    if (to_fixed) to_fixed->add(gradient_given(moving, 1, gradient));
    if (to_moving) to_moving->add(gradient_given(fixed, -1, gradient));
  });
  return out;
}

}  // namespace voxwarp
