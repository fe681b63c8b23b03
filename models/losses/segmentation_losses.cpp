// train.loss.segmentation: how well the backbone's features segment each image by itself. It
// teaches the encoder where the structures are, and plays no part in prediction.
#include "core/ops/arithmetic.h"
#include "core/ops/losses/overlap.h"
#include "core/ops/rearrange.h"
#include "core/ops/softmax.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

/// Zero for a scan without a label.
Tensor segmentation_dice(const ScanBatch& scans, const Tensor& probabilities,
                         const LabelSetup& labels) {
  const Tensor truth = labels.holds_indices ? one_hot(scans.label, labels.classes) : scans.label;
  return scale_samples(overlap_loss(truth, probabilities, {}), scans.has_label);
}

Loss make(const loss::SegmentationDice&) {
  return [](LossInputs& in) {
    const PairBatch& batch = in.batch();
    const Tensor& both = in.prediction().segmentation;
    if (batch.is_mirrored) return segmentation_dice(batch.moving, both, in.labels());
    const int pairs = batch.size();
    const Tensor moving =
        segmentation_dice(batch.moving, slice_samples(both, 0, pairs), in.labels());
    const Tensor fixed =
        segmentation_dice(batch.fixed, slice_samples(both, pairs, pairs), in.labels());
    return combine(moving, 0.5F, fixed, 0.5F);
  };
}

}  // namespace

Loss make_loss(const SegmentationLoss& chosen, const DataSetup&) {
  return std::visit([](const auto& own) { return make(own); }, chosen);
}

}  // namespace voxwarp
