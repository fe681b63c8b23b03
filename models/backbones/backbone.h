#pragma once

#include <memory>

#include "core/tensor.h"
#include "models/backbones/backbone_options.h"
#include "models/layers/layer.h"

namespace voxwarp {

struct BackboneSetup {
  /// Of the fixed grid.
  Extent extent;
  /// Of each image.
  int channels = 1;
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

using BackbonePointer = std::unique_ptr<Backbone>;

// They take options that describe() has checked and filled in.
BackbonePointer make_backbone(const backbone::Pyramid&, const BackboneSetup&, const Scope&);
BackbonePointer make_backbone(const backbone::Local&, const BackboneSetup&, const Scope&);
BackbonePointer make_backbone(const backbone::UNet&, const BackboneSetup&, const Scope&);
BackbonePointer make_backbone(const backbone::Global&, const BackboneSetup&, const Scope&);
BackbonePointer make_backbone(const backbone::VoxelMorph&, const BackboneSetup&, const Scope&);

}  // namespace voxwarp
