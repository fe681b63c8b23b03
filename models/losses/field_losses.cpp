// Losses of the field alone. train.loss.regularization: how rough it is. train.loss.landmark: how
// far it leaves each fixed point from its moving twin.
#include "core/ops/arithmetic.h"
#include "core/ops/losses/regularity.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/warp.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

Tensor roughness(const loss::Bending&, const Tensor& ddf) { return bending_energy(ddf); }
Tensor roughness(const loss::Diffusion&, const Tensor& ddf) { return diffusion_energy(ddf); }
Tensor roughness(const loss::Gradient& own, const Tensor& ddf) {
  return gradient_energy(ddf, own.l1 ? Norm::l1 : Norm::squared);
}
Tensor roughness(const loss::Divergence&, const Tensor& ddf) { return divergence_energy(ddf); }
Tensor roughness(const loss::TotalVariation& own, const Tensor& ddf) {
  return total_variation(ddf, own.knee);
}
Tensor roughness(const loss::Fold& own, const Tensor& ddf) {
  return fold_penalty(ddf, static_cast<float>(own.margin));
}

}  // namespace

Tensor roughness_of(const Regularization& chosen, const Tensor& ddf) {
  return std::visit([&](const auto& own) { return roughness(own, ddf); }, chosen);
}

Tensor evaluate_loss(const Regularization& chosen, LossInputs& inputs) {
  return roughness_of(chosen, inputs.prediction().ddf);
}

// The mean squared distance of the landmarks, in voxels.
Tensor evaluate_loss(const LandmarkLoss&, LossInputs& inputs) {
  const PairBatch& batch = inputs.batch();
  const Tensor wanted = combine(batch.moving.points, 1, batch.fixed.points, -1);
  const Tensor found = warp(inputs.prediction().ddf, batch.fixed.points, Outside::border);
  // From the mean of the three components to their sum.
  return scale(mean_squared_difference(wanted, found, batch.fixed.has_point), 3);
}

}  // namespace voxwarp
