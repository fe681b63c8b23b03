// Losses of the field alone. train.loss.regularization: how rough it is. train.loss.landmark: how
// far it leaves each fixed point from its moving twin.
#include "core/ops/arithmetic.h"
#include "core/ops/losses/jacobian.h"
#include "core/ops/losses/smoothness.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/warp.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

Loss make(const loss::Bending&) {
  return [](LossInputs& in) { return bending_energy(in.prediction().ddf); };
}

Loss make(const loss::Gradient& own) {
  const Norm norm = own.l1 ? Norm::l1 : Norm::squared;
  return [=](LossInputs& in) { return gradient_energy(in.prediction().ddf, norm); };
}

Loss make(const loss::Diffusion&) {
  return [](LossInputs& in) { return diffusion_energy(in.prediction().ddf); };
}

Loss make(const loss::Fold& own) {
  const auto margin = static_cast<float>(own.margin);
  return [=](LossInputs& in) { return fold_penalty(in.prediction().ddf, margin); };
}

/// The mean squared distance of the landmarks, in voxels.
Loss make(const loss::Ssd&) {
  return [](LossInputs& in) {
    const PairBatch& batch = in.batch();
    const Tensor wanted = combine(batch.moving.points, 1, batch.fixed.points, -1);
    const Tensor found = warp(in.prediction().ddf, batch.fixed.points, Outside::border);
    // From the mean of the three components to their sum.
    return scale(mean_squared_difference(wanted, found, batch.fixed.has_point), 3);
  };
}

}  // namespace

Loss make_loss(const Regularization& chosen, const DataSetup&) {
  return std::visit([](const auto& own) { return make(own); }, chosen);
}

Loss make_loss(const LandmarkLoss& chosen, const DataSetup&) {
  return std::visit([](const auto& own) { return make(own); }, chosen);
}

}  // namespace voxwarp
