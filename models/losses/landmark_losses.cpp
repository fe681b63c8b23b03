// train.loss.landmark: how far the field leaves each fixed point from its moving twin.
#include "core/ops/arithmetic.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/warp.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

/// The mean squared distance, in voxels.
Loss read_ssd(const Options&, const DataSetup&) {
  return [](LossInputs& in) {
    const PairBatch& batch = in.batch();
    const Tensor wanted = combine(batch.moving.points, 1, batch.fixed.points, -1);
    const Tensor found = warp(in.prediction().ddf, batch.fixed.points, Outside::border);
    // From the mean of the three components to their sum.
    return scale(mean_squared_difference(wanted, found, batch.fixed.has_point), 3);
  };
}

}  // namespace

const std::vector<LossEntry>& landmark_losses() {
  static const std::vector<LossEntry> table = {{"ssd", read_ssd}};
  return table;
}

}  // namespace voxwarp
