#pragma once

#include "core/dtype.h"

namespace voxwarp {

class ReplicaGroup;

/// How one forward pass runs.
struct Pass {
  /// Batch norm uses, and learns from, the batch's own statistics.
  bool training = false;
  DType activations = DType::float32;
  /// The replicas that share the batch while training; null for a lone one.
  ReplicaGroup* group = nullptr;
  /// Whether the auxiliary segmentation is wanted, which only a loss has a use for.
  bool segments = false;
};

}  // namespace voxwarp
