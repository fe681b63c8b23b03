#pragma once

#include "core/tensor.h"

namespace voxwarp {

struct MindOptions {
  /// Patches are boxes of 2 * radius + 1 voxels.
  int radius = 1;
  /// Voxels from a patch to the six that it is compared with.
  int dilation = 2;
};

/// The modality-independent neighbourhood descriptor (Heinrich et al. 2012) of a float32 image:
/// six channels for each of its own. With D the mean squared difference between a voxel's patch and
/// each of six neighbouring ones, they are exp(-D / (mean D + 1e-5)). Differences that reach
/// outside the volume, or outside the one-channel mask if there is one, count as zero.
Tensor mind_descriptor(const Tensor& image, const MindOptions& options, const Tensor& mask = {});

}  // namespace voxwarp
