// Batch and instance normalisation, fused with a residual sum and the activation:
//   out = rectifier(weight * (x - mean) / sqrt(variance + epsilon) + bias + residual)
// The sums behind the statistics are kept in float64. An `x` that nothing else holds may be
// overwritten.
#pragma once

#include "core/ops/activation.h"
#include "core/tensor.h"

namespace voxwarp {

class ReplicaGroup;

struct Normalization {
  /// Float32, one for each channel.
  Tensor weight;
  Tensor bias;
  float epsilon = 1e-5F;
  /// Optional.
  Tensor residual;
  Rectifier rectifier;
};

/// Moving averages of batch norm's statistics, in float32. After one batch they equal its
/// statistics, and their memory then grows to `momentum`, so a short run predicts with the right
/// ones.
struct RunningStatistics {
  Tensor mean;
  Tensor variance;
  /// How many batches they have seen.
  Tensor batches;
  float momentum = 0.99F;
};

/// With the statistics of each sample and channel.
Tensor instance_norm(Tensor x, const Normalization& norm);

/// With each channel's statistics over the samples of all the replicas in `group` (null for a lone
/// one), which are also folded into `running` unless they are not finite.
Tensor batch_norm(Tensor x, const Normalization& norm, const RunningStatistics& running,
                  ReplicaGroup* group);

/// With the running statistics, for inference: it has no gradient.
Tensor batch_norm_frozen(Tensor x, const Normalization& norm, const RunningStatistics& running);

}  // namespace voxwarp
