#include "core/ops/pooling.h"

#include "core/launch.h"
#include "core/ops/pooling_kernel.h"
#include "core/profile.h"
#include "core/tape.h"
#include "core/trace.h"

namespace voxwarp {

Tensor max_pool(const Tensor& x) {
  const OpScope op("pooling");
  const Shape input = x.shape();
  Tensor out = x.like(input.with_extent(input.extent.halved()));
  const Tensor winner = Tensor::uninitialised(x.device(), out.shape(), DType::uint8);
  with_activation_type(x.dtype(), [&]<class T>() {
    launch(x.device(), out.shape(),
           kernels::MaxPool<T>{x.data<T>(), input, out.data<T>(), winner.data<std::uint8_t>()});
  });
  trace(out, {&x}, traced::MaxPool{});
  record(out, x, [=](const Tensor& out_gradient) {
    Tensor gradient = out_gradient.like(input);
    with_activation_type(gradient.dtype(), [&]<class T>() {
      launch(gradient.device(), input,
             kernels::MaxPoolGradient<T>{out_gradient.data<T>(), winner.data<std::uint8_t>(),
                                         winner.shape(), gradient.data<T>()});
    });
    return gradient;
  });
  return out;
}

}  // namespace voxwarp
