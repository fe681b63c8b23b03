#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "core/config/keys.h"
#include "core/ops/losses/overlap.h"
#include "models/network.h"
#include "models/pair_batch.h"
#include "voxwarp/losses.h"

namespace voxwarp {

/// Compares a true soft mask with a predicted one.
using MaskLoss = std::function<Tensor(const Tensor& truth, const Tensor& prediction)>;

/// A batch and its prediction, as losses see them. What several losses need is made once.
class LossInputs {
 public:
  LossInputs(const PairBatch& batch, const Prediction& prediction, const DataSetup& data)
      : batch_(batch), prediction_(prediction), data_(data) {}

  const PairBatch& batch() const { return batch_; }
  const Prediction& prediction() const { return prediction_; }
  const DataSetup& data() const { return data_; }

  const Tensor& fixed_image() const { return batch_.fixed.image; }
  const Tensor& warped_image();
  /// The fixed voxels that both masks include, or no tensor if there are no masks.
  const Tensor& mask();

  /// For a batch with labels: 1 for each sample whose scans both have one, and otherwise 0.
  const Tensor& has_both_labels();

  /// Whether the labels are class indices that a field carries, so that label_maps() applies.
  bool has_label_maps() const { return data_.labels.holds_indices && prediction_.ddf; }
  LabelMaps label_maps() const {
    return {batch_.moving.label, batch_.fixed.label, data_.labels.classes};
  }
  /// Without label maps: the one mask that stands for the fixed label.
  const Tensor& predicted_label();
  /// The mean of `loss` over the classes.
  Tensor compare_labels(const MaskLoss& loss);

 private:
  const PairBatch& batch_;
  const Prediction& prediction_;
  DataSetup data_;
  Tensor warped_image_;
  Tensor mask_;
  Tensor has_both_labels_;
  Tensor predicted_label_;
};

/// A member of Losses, and a key of train.loss.
struct LossKind {
  std::string_view name;
  /// What a batch or its prediction must have for such a loss to apply.
  bool needs_field = false;
  bool needs_labels = false;
  bool needs_points = false;
  /// Whether it compares the two labels of a pair, and so counts only where both are there.
  bool needs_both_labels = false;
};

inline constexpr std::array<LossKind, 5> kLossKinds = {{
    {.name = "image", .needs_field = true},
    {.name = "label", .needs_labels = true, .needs_both_labels = true},
    {.name = "regularization", .needs_field = true},
    {.name = "segmentation", .needs_labels = true},
    {.name = "landmark", .needs_field = true, .needs_points = true},
}};

/// Calls visit(kind, member) for each member of a Losses.
template <class AnyLosses, class Visit>
void for_each_kind(AnyLosses& losses, const Visit& visit) {
  visit(kLossKinds[0], losses.image);
  visit(kLossKinds[1], losses.label);
  visit(kLossKinds[2], losses.regularization);
  visit(kLossKinds[3], losses.segmentation);
  visit(kLossKinds[4], losses.landmark);
}

template <class... Alternatives>
double weight_of(const std::variant<Alternatives...>& chosen) {
  return std::visit([](const auto& own) { return own.weight; }, chosen);
}

/// A section like train.loss.
void describe(Keys& keys, Losses& losses, const DataSetup& data);
/// One of its entries, whose name may be left out.
void describe(Keys& keys, ImageLoss& chosen);
void describe(Keys& keys, Regularization& chosen);
/// The section register.loss. What a config leaves out comes from pairwise_losses(), for the first
/// image loss of the config or else of `losses`. Losses that need labels or points are refused.
void describe_pairwise(Keys& keys, Losses& losses, bool slides = false);

struct ComparedImages {
  Tensor fixed;
  Tensor warped;
  /// Optional.
  Tensor mask;
  float lowest_intensity = 0;
  float highest_intensity = 1;
};

// One unweighted value for each sample. They take options that describe() has checked.
Tensor compare_images(const ImageLoss& chosen, const ComparedImages& images);
Tensor roughness_of(const Regularization& chosen, const Tensor& ddf);
Tensor evaluate_loss(const ImageLoss& chosen, LossInputs& inputs);
Tensor evaluate_loss(const LabelLoss& chosen, LossInputs& inputs);
Tensor evaluate_loss(const Regularization& chosen, LossInputs& inputs);
Tensor evaluate_loss(const SegmentationLoss& chosen, LossInputs& inputs);
Tensor evaluate_loss(const LandmarkLoss& chosen, LossInputs& inputs);

}  // namespace voxwarp
