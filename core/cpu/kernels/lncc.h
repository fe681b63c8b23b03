#pragma once

#include <span>

#include "core/ops/losses/lncc_kernel.h"
#include "core/tensor.h"

namespace voxwarp::cpu {

struct LocalCorrelation {
  Shape shape;
  kernels::VoxelMoments voxels;
  std::span<const float> taps;
  float smooth_numerator;
  float smooth_denominator;
  /// See kernels::CorrelateWindows.
  float* factors;
};

/// The three passes of lncc_kernel.h and their reduction, one plane at a time. The window grows
/// along k first, so no volume of moments is ever stored. The result is that of reducing
/// kernels::CorrelateWindows. No axis may have size 1.
Tensor correlate_windows(Device& device, const LocalCorrelation& problem);

}  // namespace voxwarp::cpu
