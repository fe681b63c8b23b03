// Passes that only the CPU has, which an op calls in place of its kernels.
#pragma once

#include <span>

#include "core/ops/losses/correlation_kernel.h"
#include "core/ops/warp_kernel.h"
#include "core/tensor.h"

namespace voxwarp::cpu {

struct LocalCorrelation {
  Shape shape;
  kernels::VoxelMoments voxels;
  std::span<const float> taps;
  float smooth_numerator;
  float smooth_denominator;
  /// See kernels::WindowScore.
  float* factors;
};

/// The three passes of correlation_kernel.h and their reduction, one plane at a time. The window
/// grows along k first, so no volume of moments is ever stored. The result is that of reducing
/// kernels::CorrelateWindows. No axis may have size 1.
Tensor correlate_windows(Device& device, const LocalCorrelation& problem);

/// Filters the kernel's factors by the window and applies it, in one pass of the same kind.
void gather_lncc_gradient(Device& device, const Shape& shape, std::span<const float> taps,
                          const kernels::LnccGradient& kernel);

/// The gradient of a warp with respect to its volume. Each thread owns planes of the volume and
/// adds what falls into them in the order of the field's voxels, so it needs neither atomics nor
/// fixed point. Returns false, with nothing done, for a type or a shape that it does not cover.
bool scatter_warp_gradient(const kernels::Sampling& sampling, const Tensor& out_gradient,
                           const Tensor& gradient);

}  // namespace voxwarp::cpu
