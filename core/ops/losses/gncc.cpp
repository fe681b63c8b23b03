#include "core/ops/losses/gncc.h"

#include "core/ops/losses/gncc_kernel.h"
#include "core/ops/losses/mean.h"
#include "core/profile.h"

namespace voxwarp {

Tensor gncc(const Tensor& truth, const Tensor& prediction, const Tensor& mask) {
  const OpScope op("gncc");
  expect_comparable("gncc: an argument", truth, prediction, mask);
  if (truth.channels() > 1) {
    return mean_over_channels(truth, prediction,
                              [&](auto& t, auto& p) { return gncc(t, p, mask); });
  }
  const auto images = [=] {
    return kernels::SumImageMoments{truth.data(), prediction.data(), {mask.data()}};
  };
  const Tensor sums = reduce(truth.device(), truth.shape(), images());
  Tensor value = truth.like(Shape::per_sample(truth.batch()));
  const Tensor factors = truth.like(Shape::per_sample(truth.batch(), 4));
  launch(truth.device(), value.shape(),
         kernels::FinishGncc{sums.data<double>(), value.data(), factors.data()});
  record(value, prediction, [=](const Tensor& upstream) {
    Tensor gradient = prediction.like();
    launch(gradient.device(), gradient.shape(),
           kernels::GnccGradient{images(), factors.data(), upstream.data(), gradient.data()});
    return gradient;
  });
  return value;
}

}  // namespace voxwarp
