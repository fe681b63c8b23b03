#pragma once

#include <string_view>
#include <vector>

#include "models/backbones/backbone.h"
#include "models/pair_batch.h"

namespace voxwarp {

/// What a network makes of a batch of pairs: float32, on the fixed grid.
struct Prediction {
  /// From fixed voxels to moving voxels. A method that predicts a label has none.
  Tensor ddf;
  /// The velocity field that the method dvf integrated.
  Tensor dvf;
  /// Of an affine backbone: see affine_field().
  Tensor theta;
  /// The fixed label, from a method that predicts it.
  Tensor label;
  /// See BackboneOutput.
  Tensor segmentation;
};

/// How a backbone's output is read.
struct Method {
  std::string_view name;
  /// See BackboneSetup.
  bool predicts_label = false;
  Prediction (*interpret)(const BackboneOutput& output);
};

const std::vector<Method>& methods();

// The limits of a method that predicts a label: one soft mask, and no field.
bool can_predict_label(const BackboneOptions& chosen);
/// `keys` is the section train.backbone.
void check_label_prediction_backbone(const Keys& keys, const BackboneOptions& chosen,
                                     bool has_control_points);
/// Throws an InputError unless every split has labels, of one class.
void check_label_prediction_data(const LabelSetup& labels, bool all_splits_labelled);

}  // namespace voxwarp
