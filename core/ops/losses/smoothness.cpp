#include "core/ops/losses/smoothness.h"

#include "core/ops/losses/mean.h"
#include "core/ops/losses/smoothness_kernel.h"
#include "core/profile.h"

namespace voxwarp {
namespace {

kernels::FieldView view_of(const Tensor& field) {
  expect_shape("regulariser: field", field, field.shape().with_channels(3), field);
  return {field.data(), field.extent()};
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

}  // namespace voxwarp
