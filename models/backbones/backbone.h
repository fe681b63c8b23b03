// The section train.backbone, whose keys docs/config.md explains.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "core/config/keys.h"
#include "core/tensor.h"
#include "models/layers/layers.h"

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
  /// Each update is a velocity, integrated by this many squarings, which keeps it from folding.
  int steps = 3;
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

/// Whether it honours BackboneSetup::segmented_classes and keeps_features.
inline bool can_segment(const BackboneOptions& chosen) {
  return holds_alternative<backbone::Pyramid>(chosen);
}

struct BackboneSetup {
  /// Of the fixed grid.
  Extent extent;
  /// Of each image.
  int channels = 1;
  /// It also takes the moving label, and predicts the fixed one in place of a field.
  bool predicts_label = false;
  /// If above zero, it also learns to segment each image into this many classes.
  int segmented_classes = 0;
  /// Whether it gives BackboneOutput::features in training too.
  bool keeps_features = false;
};

/// Volumes on the fixed grid, in the type of the activations.
struct BackboneInput {
  Tensor moving;
  Tensor fixed;
  Tensor moving_label;
  /// See PairBatch.
  bool is_mirrored = false;
};

/// In float32.
struct BackboneOutput {
  /// The field in voxels, or the predicted label.
  Tensor volume;
  /// Of an affine backbone: see affine_field().
  Tensor theta;
  /// Class probabilities of the moving images and then, unless the batch is mirrored, the fixed.
  Tensor segmentation;
  /// Of the same images, for each level from the finest, in the type of the activations.
  std::vector<Tensor> features;
};

class Backbone {
 public:
  virtual ~Backbone() = default;
  virtual BackboneOutput forward(const BackboneInput& input, const Pass& pass) const = 0;
};

using BackbonePointer = std::unique_ptr<Backbone>;

// They take options that describe() has checked and filled in.
BackbonePointer make_backbone(const backbone::Pyramid&, const BackboneSetup&, const Scope&);
BackbonePointer make_backbone(const backbone::Local&, const BackboneSetup&, const Scope&);
BackbonePointer make_backbone(const backbone::UNet&, const BackboneSetup&, const Scope&);
BackbonePointer make_backbone(const backbone::Global&, const BackboneSetup&, const Scope&);
BackbonePointer make_backbone(const backbone::VoxelMorph&, const BackboneSetup&, const Scope&);

}  // namespace voxwarp
