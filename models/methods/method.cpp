#include "models/methods/method.h"

#include "core/error.h"
#include "core/ops/warp.h"

namespace voxwarp {
namespace {

Prediction as_displacement(const BackboneOutput& output) {
  return {.ddf = output.volume, .theta = output.theta, .segmentation = output.segmentation};
}

Prediction as_velocity(const BackboneOutput& output) {
  constexpr int kSquarings = 7;
  return {.ddf = integrate(output.volume, kSquarings),
          .dvf = output.volume,
          .segmentation = output.segmentation};
}

Prediction as_label(const BackboneOutput& output) { return {.label = output.volume}; }

}  // namespace

const std::vector<Method>& methods() {
  static const std::vector<Method> table = {
      {.name = "ddf", .interpret = as_displacement},
      {.name = "dvf", .interpret = as_velocity},
      {.name = "conditional", .predicts_label = true, .interpret = as_label},
  };
  return table;
}

bool can_predict_label(const BackboneOptions& chosen) {
  return holds_alternative<backbone::Local>(chosen) || holds_alternative<backbone::UNet>(chosen);
}

void check_label_prediction_backbone(const Keys& keys, const BackboneOptions& chosen,
                                     bool has_control_points) {
  if (!can_predict_label(chosen)) {
    keys.reject("name", "the conditional method needs the backbone local or unet");
  }
  if (has_control_points) {
    keys.reject("control_points", "the conditional method has no field; remove this key");
  }
}

void check_label_prediction_data(const LabelSetup& labels, bool all_splits_labelled) {
  if (!all_splits_labelled) {
    throw InputError(
        "train.method is conditional\n  it predicts one label from another, so every split needs "
        "labels");
  }
  if (labels.classes > 1) {
    throw InputError(
        "train.method is conditional\n  it predicts one mask, and the label maps have {} ids; "
        "choose one with dataset.labels, or use 4D stacks of masks",
        labels.classes);
  }
}

}  // namespace voxwarp
