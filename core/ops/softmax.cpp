#include "core/ops/softmax.h"

#include "core/launch.h"
#include "core/ops/softmax_kernel.h"
#include "core/profile.h"
#include "core/tape.h"

namespace voxwarp {

Tensor foreground_softmax(const Tensor& logits) {
  const OpScope op("softmax");
  const Shape voxels = logits.shape().with_channels(1);
  Tensor out = logits.like();
  launch(out.device(), voxels,
         kernels::ForegroundSoftmax{logits.data(), logits.channels(), out.data()});
  const GradientSink to_logits = sink_of(logits);
  record(out, !!to_logits, [to_logits, voxels, out](const Tensor& out_gradient) {
    Tensor gradient = reuse(out_gradient);
    launch(
        out.device(), voxels,
        kernels::SoftmaxGradient{out.data(), out_gradient.data(), out.channels(), gradient.data()});
    to_logits->add(std::move(gradient));
  });
  return out;
}

Tensor one_hot(const Tensor& indices, int classes) {
  const OpScope op("one-hot");
  expect_shape("one_hot: indices", indices, indices.shape().with_channels(1), indices);
  Tensor out = indices.like(indices.shape().with_channels(classes));
  launch(out.device(), out.shape(), kernels::OneHot{indices.data(), out.data()});
  return out;
}

}  // namespace voxwarp
