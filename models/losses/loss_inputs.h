#pragma once

#include <functional>

#include "core/ops/losses/label_maps.h"
#include "models/methods/method.h"
#include "models/pair_batch.h"

namespace voxwarp {

/// Compares a true soft mask with a predicted one.
using MaskLoss = std::function<Tensor(const Tensor& truth, const Tensor& prediction)>;

/// A batch and its prediction, as losses see them. What several losses need is made once.
class LossInputs {
 public:
  LossInputs(const PairBatch& batch, const Prediction& prediction, const LabelSetup& labels)
      : batch_(batch), prediction_(prediction), labels_(labels) {}

  const PairBatch& batch() const { return batch_; }
  const Prediction& prediction() const { return prediction_; }
  const LabelSetup& labels() const { return labels_; }

  const Tensor& fixed_image() const { return batch_.fixed.image; }
  const Tensor& warped_image();
  /// The fixed voxels that both masks include, or no tensor if there are no masks.
  const Tensor& mask();

  /// For a batch with labels: 1 for each sample whose scans both have one, and otherwise 0.
  const Tensor& has_both_labels();

  /// Whether the labels are class indices that a field carries, so that label_maps() applies.
  bool has_label_maps() const { return labels_.holds_indices && prediction_.ddf; }
  LabelMaps label_maps() const {
    return {batch_.moving.label, batch_.fixed.label, labels_.classes};
  }
  /// Without label maps: the one mask that stands for the fixed label.
  const Tensor& predicted_label();
  /// The mean of `loss` over the classes.
  Tensor compare_labels(const MaskLoss& loss);

 private:
  const PairBatch& batch_;
  const Prediction& prediction_;
  LabelSetup labels_;
  Tensor warped_image_;
  Tensor mask_;
  Tensor has_both_labels_;
  Tensor predicted_label_;
};

}  // namespace voxwarp
