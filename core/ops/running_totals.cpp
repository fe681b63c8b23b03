#include "core/ops/running_totals.h"

#include "core/launch.h"
#include "core/ops/running_totals_kernel.h"

namespace voxwarp {

void add_to_totals(const Tensor& totals, const Tensor& values, const Tensor& weights) {
  expect_shape("add_to_totals: totals", totals, Shape::vector(2), values);
  if (weights) expect_shape("add_to_totals: weights", weights, values.shape(), values);
  launch(
      values.device(), Shape::vector(1),
      kernels::AddToTotals{values.data(), weights.data(), values.batch(), totals.data<double>()});
}

}  // namespace voxwarp
