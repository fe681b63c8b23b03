#include "models/methods/method.h"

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

}  // namespace voxwarp
