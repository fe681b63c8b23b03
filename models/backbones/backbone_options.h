// The section train.backbone, whose keys docs/config.md explains.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "core/config/keys.h"

namespace voxwarp {

/// The contracting half of DeepReg's networks. describe() fills in `depth` and `kernel_sizes`.
struct EncoderOptions {
  /// How often the resolution is halved: by default, down to the deepest of `extract_levels`, or 3
  /// times if that is 0.
  std::optional<int> depth;
  /// It doubles at each level, unless `num_channels` gives the count for each.
  int num_channel_initial = 8;
  std::optional<std::vector<int>> num_channels;
  /// One for all the levels, or one for each.
  std::vector<int> kernel_sizes;
  /// Max pooling between levels, rather than a strided unit.
  bool pooling = true;

  int channels(int level) const {
    return num_channels ? (*num_channels)[level] : num_channel_initial << level;
  }
};

struct DecoderOptions {
  std::optional<std::vector<int>> num_channels;
  std::vector<int> kernel_sizes;
  bool concat_skip = false;

  /// The coarsest level is the encoder's.
  int channels(int level, const EncoderOptions& encoder) const {
    return num_channels && level != encoder.depth ? (*num_channels)[level]
                                                  : encoder.channels(level);
  }
};

inline int kernel_size_at(const std::vector<int>& sizes, int level) {
  return sizes[sizes.size() == 1 ? 0 : level];
}

namespace backbone {

struct Pyramid {
  static constexpr std::string_view name = "pyramid";
  /// For each level, from the finest.
  std::vector<int> channels = {16, 32, 64};
  /// The finest level has the images' own resolution rather than half of it.
  bool full_resolution = false;
  /// Each update is a velocity, integrated by this many squarings.
  int steps = 0;
};

struct Local {
  static constexpr std::string_view name = "local";
  /// Those that have a head.
  std::vector<int> extract_levels = {0, 1, 2, 3};
  EncoderOptions encoder;
  DecoderOptions decoder;
  bool use_additive_upsampling = true;
};

struct UNet {
  static constexpr std::string_view name = "unet";
  std::vector<int> extract_levels = {0};
  EncoderOptions encoder;
  DecoderOptions decoder;
};

/// Its field is one affine map.
struct Global {
  static constexpr std::string_view name = "global";
  std::vector<int> extract_levels = {0};
  EncoderOptions encoder;
};

struct VoxelMorph {
  static constexpr std::string_view name = "voxelmorph";
  /// The channels of each layer.
  std::vector<int> encoder = {16, 32, 32, 32};
  std::vector<int> decoder = {32, 32, 32, 32, 32, 16, 16};
};

}  // namespace backbone

using BackboneOptions = std::variant<backbone::Pyramid, backbone::Local, backbone::UNet,
                                     backbone::Global, backbone::VoxelMorph>;

void describe(Keys& keys, BackboneOptions& chosen);

/// Whether it honours BackboneSetup::segmented_classes.
inline bool can_segment(const BackboneOptions& chosen) {
  return holds_alternative<backbone::Pyramid>(chosen);
}

}  // namespace voxwarp
