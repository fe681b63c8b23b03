#include "core/ops/losses/jacobian.h"

#include "core/ops/losses/jacobian_kernel.h"
#include "core/ops/losses/mean.h"
#include "core/profile.h"

namespace voxwarp {
namespace {

Shape voxels_of(const Tensor& field) {
  expect_shape("jacobian: field", field, field.shape().with_channels(3), field);
  return field.shape().with_channels(1);
}

}  // namespace

Tensor fold_penalty(const Tensor& field, float margin) {
  const OpScope op("fold penalty");
  const Shape voxels = voxels_of(field);
  const kernels::FieldView view{field.data(), field.extent()};
  const Tensor is_short = Tensor::uninitialised(field.device(), voxels, DType::uint8);
  const WeightedMean mean(reduce(
      field.device(), voxels, kernels::SumShortfall{view, margin, is_short.data<std::uint8_t>()}));
  Tensor value = mean.value;
  record(value, field, [=](const Tensor& value_gradient) {
    const Tensor upstream = mean.gradient_of_sum(value_gradient);
    Tensor gradient = field.like();
    launch(field.device(), voxels,
           kernels::ShortfallGradient{view, is_short.data<std::uint8_t>(), upstream.data(),
                                      gradient.data()});
    return gradient;
  });
  return value;
}

FieldStatistics measure_field(const Tensor& field) {
  const OpScope op("metrics");
  const auto mean_of = [&](const auto& terms) {
    return WeightedMean(reduce(field.device(), voxels_of(field), terms)).value;
  };
  return {mean_of(kernels::SumDisplacement{field.data()}),
          mean_of(kernels::SumFolded{{field.data(), field.extent()}})};
}

}  // namespace voxwarp
