#pragma once

#include "engine/prediction/trained_network.h"

namespace voxwarp {

/// Registers atlases to one scan. Another scan needs a fresh copy.
class AtlasPlacer {
 public:
  AtlasPlacer(const RegisterOptions& options, Device& device)
      : device_(device), pipeline_(options.pipeline()) {}
  /// The network labels the scan once. Each atlas's own labels are then drawn to those, on a grid
  /// that is coarser than `predict` would use, since fusion makes up for that.
  AtlasPlacer(const TrainedNetwork& network, Device& device, Precision precision);

  struct Placing {
    Transform transform;
    Evidence evidence;
  };

  /// The moving scan is the atlas. The fixed one may be given the network's labels.
  Placing place(Pair& pair);

 private:
  Transform refined(Pair& pair, const Registration& found);

  Device& device_;
  Pipeline pipeline_;
  std::optional<DeformableStage> refinement_;
  /// Of the network's classes.
  std::vector<LabelId> ids_;
  std::optional<Image> labels_;
};

}  // namespace voxwarp
