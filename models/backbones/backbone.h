#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/config/options.h"
#include "core/tensor.h"
#include "models/layers/pass.h"
#include "models/layers/scope.h"

namespace voxwarp {

struct BackboneSetup {
  /// Of the fixed grid.
  Extent extent;
  /// It also takes the moving label, and predicts the fixed one in place of a field.
  bool predicts_label = false;
  /// If above zero, it also learns to segment each image into this many classes.
  int segmented_classes = 0;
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
};

class Backbone {
 public:
  virtual ~Backbone() = default;
  virtual BackboneOutput forward(const BackboneInput& input, const Pass& pass) const = 0;
};

struct BackboneEntry {
  std::string_view name;
  std::unique_ptr<Backbone> (*make)(const Options& options, const BackboneSetup& setup,
                                    const Scope& scope);
  /// Which members of BackboneSetup it honours.
  bool can_predict_label = false;
  bool can_segment = false;
  /// Its field is one affine map, which it also gives as BackboneOutput::theta.
  bool is_affine = false;
};

const std::vector<BackboneEntry>& backbones();

/// Reads a list of channel counts.
std::vector<int> read_channels(const Options& options, std::string_view key,
                               const std::vector<int>& fallback);

// The rows of the table.
std::unique_ptr<Backbone> make_local(const Options&, const BackboneSetup&, const Scope&);
std::unique_ptr<Backbone> make_unet(const Options&, const BackboneSetup&, const Scope&);
std::unique_ptr<Backbone> make_global(const Options&, const BackboneSetup&, const Scope&);
std::unique_ptr<Backbone> make_voxelmorph(const Options&, const BackboneSetup&, const Scope&);
std::unique_ptr<Backbone> make_pyramid(const Options&, const BackboneSetup&, const Scope&);

}  // namespace voxwarp
