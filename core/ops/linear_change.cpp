#include "core/ops/linear_change.h"

#include "core/launch.h"
#include "core/profile.h"
#include "core/tape.h"

namespace voxwarp {

Tensor linear_change(const Tensor& parameters, const kernels::LinearChange& change) {
  const OpScope op("affine field");
  const Shape twelve = Shape::vector(kernels::LinearChange::kParameters);
  expect_shape("linear_change: parameters", parameters, twelve, parameters);
  Tensor theta = parameters.like();
  launch(theta.device(), twelve,
         kernels::LinearChangeTheta{change, parameters.data(), theta.data()});
  record(theta, parameters, [=](const Tensor& by_theta) {
    Tensor gradient = parameters.like();
    launch(
        gradient.device(), twelve,
        kernels::LinearChangeGradient{change, parameters.data(), by_theta.data(), gradient.data()});
    return gradient;
  });
  return theta;
}

}  // namespace voxwarp
