#include "core/ops/losses/regularity.h"

#include "core/ops/losses/mean.h"
#include "core/ops/losses/regularity_kernel.h"
#include "core/profile.h"

namespace voxwarp {
namespace {

kernels::FieldView view_of(const Tensor& field) {
  expect_shape("regulariser: field", field, field.shape().with_channels(3), field);
  return {field.data(), field.extent()};
}

Shape voxels_of(const Tensor& field) {
  expect_shape("jacobian: field", field, field.shape().with_channels(3), field);
  return field.shape().with_channels(1);
}

/// `sum` points into `field` and `kept`.
template <class Sum>
Tensor mean_over_voxels(const Tensor& field, const Tensor& kept, const Sum& sum) {
  const WeightedMean mean(reduce(field.device(), kept.shape(), sum));
  Tensor value = mean.value;
  record(value, field, [=](const Tensor& value_gradient) {
    const Tensor upstream = mean.gradient_of_sum(value_gradient);
    Tensor gradient = field.like();
    launch(field.device(), kept.shape(),
           kernels::SlopePenaltyGradient<Sum>{sum, upstream.data(), gradient.data()});
    return gradient;
  });
  return value;
}

}  // namespace

Tensor bending_energy(const Tensor& field) {
  const OpScope op("smoothness");
  return mean_penalty(field, kernels::Bending{view_of(field)});
}

Tensor gradient_energy(const Tensor& field, Norm norm) {
  const OpScope op("smoothness");
  return mean_penalty(field, kernels::CentralGradient{view_of(field), norm == Norm::l1});
}

Tensor diffusion_energy(const Tensor& field) {
  const OpScope op("smoothness");
  kernels::Diffusion penalty{view_of(field), {}};
  for (int axis = 0; axis < 3; ++axis) {
    const auto size = static_cast<float>(field.extent()[axis]);
    penalty.axis_weight[axis] = size > 1 ? size / (size - 1) / 3 : 0;
  }
  return mean_penalty(field, penalty);
}

Tensor divergence_energy(const Tensor& field) {
  const OpScope op("smoothness");
  const Tensor kept = field.like(voxels_of(field));
  return mean_over_voxels(field, kept, kernels::SumDivergence{{view_of(field)}, kept.data()});
}

Tensor total_variation(const Tensor& field, double knee) {
  const OpScope op("smoothness");
  const Tensor kept = field.like(voxels_of(field));
  return mean_over_voxels(field, kept, kernels::SumVariation{{view_of(field)}, knee, kept.data()});
}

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
