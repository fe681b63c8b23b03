#include "core/ops/losses/mean.h"

namespace voxwarp {

void expect_comparable(const char* loss, const Tensor& truth, const Tensor& prediction,
                       const Tensor& mask) {
  expect_shape(loss, prediction, truth.shape(), truth);
  if (mask) expect_shape(loss, mask, truth.shape().with_channels(1), truth);
}

WeightedMean::WeightedMean(const Tensor& sums)
    : value(Tensor::uninitialised(sums.device(), Shape::per_sample(sums.batch()))),
      inverse_weight(value.like()) {
  launch(sums.device(), value.shape(),
         kernels::FinishMean{sums.data<double>(), sums.channels() / 2, value.data(),
                             inverse_weight.data()});
}

}  // namespace voxwarp
