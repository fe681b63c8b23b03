#include "models/losses/loss.h"

namespace voxwarp {

const std::vector<LossKind>& loss_kinds() {
  static const std::vector<LossKind> table = {
      {.name = "image", .entries = image_losses, .needs_field = true},
      {.name = "label", .entries = label_losses, .needs_labels = true, .needs_both_labels = true},
      {.name = "regularization", .entries = regularizers, .needs_field = true},
      {.name = "segmentation", .entries = segmentation_losses, .needs_labels = true},
      {.name = "landmark", .entries = landmark_losses, .needs_field = true, .needs_points = true},
  };
  return table;
}

float read_smoothing(const Options& options, std::string_view key) {
  return static_cast<float>(options.at_least(key, 0.0, 1e-5));
}

}  // namespace voxwarp
