#include "models/backbones/backbone.h"

#include <algorithm>

namespace voxwarp {

const std::vector<BackboneEntry>& backbones() {
  static const std::vector<BackboneEntry> table = {
      {.name = "pyramid", .make = make_pyramid, .can_segment = true},
      {.name = "local", .make = make_local, .can_predict_label = true},
      {.name = "unet", .make = make_unet, .can_predict_label = true},
      {.name = "global", .make = make_global, .is_affine = true},
      {.name = "voxelmorph", .make = make_voxelmorph},
  };
  return table;
}

std::vector<int> read_channels(const Options& options, std::string_view key,
                               const std::vector<int>& fallback) {
  std::vector<int> channels = options.get(key, fallback);
  if (channels.empty() || channels.size() > 32 || std::ranges::min(channels) < 1 ||
      std::ranges::max(channels) > 65536) {
    options.reject(key, "expected 1 to 32 channel counts, each from 1 to 65536");
  }
  return channels;
}

}  // namespace voxwarp
