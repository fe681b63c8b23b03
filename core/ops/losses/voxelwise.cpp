#include "core/ops/losses/voxelwise.h"

#include "core/ops/losses/mean.h"
#include "core/ops/losses/voxelwise_kernel.h"
#include "core/profile.h"

namespace voxwarp {

Tensor mean_squared_difference(const Tensor& truth, const Tensor& prediction, const Tensor& mask) {
  const OpScope op("ssd");
  expect_comparable("ssd: an argument", truth, prediction, mask);
  return mean_penalty(prediction,
                      kernels::SquaredDifference{truth.data(), prediction.data(), {mask.data()}},
                      {truth, mask});
}

Tensor cross_entropy(const Tensor& truth, const Tensor& prediction,
                     const CrossEntropyOptions& options) {
  const OpScope op("cross-entropy");
  expect_comparable("cross_entropy: prediction", truth, prediction, {});
  return mean_penalty(prediction,
                      kernels::CrossEntropy{truth.data(), prediction.data(),
                                            options.background_weight, options.smooth},
                      {truth});
}

}  // namespace voxwarp
