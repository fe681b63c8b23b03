// train.loss.landmark: how far the field leaves each fixed point from its moving twin.
#include "core/ops/arithmetic.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/warp.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

/// The mean squared distance, in voxels.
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

Loss make_loss(const LandmarkLoss& chosen, const DataSetup&) {
  return std::visit([](const auto& own) { return make(own); }, chosen);
}

}  // namespace voxwarp
