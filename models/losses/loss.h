#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "core/config/keys.h"
#include "models/losses/loss_inputs.h"
#include "voxwarp/losses.h"

namespace voxwarp {

/// One unweighted value for each sample.
using Loss = std::function<Tensor(LossInputs&)>;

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
void describe_pairwise(Keys& keys, Losses& losses);

// They take options that describe() has checked.
Loss make_loss(const ImageLoss& chosen, const DataSetup& data);
Loss make_loss(const LabelLoss& chosen, const DataSetup& data);
Loss make_loss(const Regularization& chosen, const DataSetup& data);
Loss make_loss(const SegmentationLoss& chosen, const DataSetup& data);
Loss make_loss(const LandmarkLoss& chosen, const DataSetup& data);

}  // namespace voxwarp
