#pragma once

#include <string_view>
#include <vector>

#include "models/backbones/backbone.h"

namespace voxwarp {

/// What a model makes of a batch of pairs: float32, on the fixed grid.
struct Prediction {
  /// From fixed voxels to moving voxels. The conditional method has none.
  Tensor ddf;
  /// The velocity field that the method dvf integrated.
  Tensor dvf;
  /// Of an affine backbone: see affine_field().
  Tensor theta;
  /// The fixed label, as the conditional method predicts it.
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

}  // namespace voxwarp
