#include "core/ops/affine_field.h"

#include "core/launch.h"
#include "core/ops/affine_field_kernel.h"
#include "core/profile.h"
#include "core/tape.h"

namespace voxwarp {

Tensor affine_field(const Tensor& theta, Extent extent) {
  const OpScope op("affine field");
  const Shape matrices = Shape::per_sample(theta.batch(), 12);
  expect_shape("affine_field: theta", theta, matrices, theta);
  Tensor field = theta.like({theta.batch(), extent, 3});
  launch(theta.device(), field.shape(), kernels::AffineField{theta.data(), field.data()});
  record(field, theta, [=](const Tensor& field_gradient) {
    Device& device = field_gradient.device();
    const Tensor sums =
        reduce(device, field_gradient.shape(), kernels::SumAffineGradient{field_gradient.data()});
    Tensor gradient = field_gradient.like(matrices);
    launch(device, matrices, kernels::StoreAffineGradient{sums.data<double>(), gradient.data()});
    return gradient;
  });
  return field;
}

}  // namespace voxwarp
