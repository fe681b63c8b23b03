#pragma once

#include "core/float16.h"
#include "core/kernel.h"
#include "core/kernel_math.h"
#include "core/ops/correlation.h"

namespace voxwarp::kernels {

/// The voxel at `sign` times shift number `shift` from `at`, counted like Site::voxel; -1 outside.
VOXWARP_HD inline Index shifted_voxel(const Site& at, const Extent& extent, int shift, int sign) {
  const int di = sign * (shift % 3 - 1);
  const int dj = sign * (shift / 3 % 3 - 1);
  const int dk = sign * (shift / 9 - 1);
  const bool is_inside = at.i + di >= 0 && at.i + di < extent.i && at.j + dj >= 0 &&
                         at.j + dj < extent.j && at.k + dk >= 0 && at.k + dk < extent.k;
  return is_inside ? at.voxel + extent.offset(di, dj, dk) : -1;
}

/// Over the output's elements.
template <class T>
struct Correlate {
  Shape features;
  const T* fixed;
  const T* moving;
  T* out;

  VOXWARP_HD void operator()(const Site& at) const {
    const Index there = shifted_voxel(at, features.extent, at.c, 1);
    const int channels = features.channels;
    float sum = 0;
    for (int c = 0; there >= 0 && c < channels; ++c) {
      sum += widen(fixed[at.voxel * channels + c]) * widen(moving[there * channels + c]);
    }
    out[at.element] = T(sum / static_cast<float>(channels));
  }
};

/// Over the elements of one input, given the `other`. `sign` is 1 for fixed and -1 for moving.
template <class T>
struct CorrelationGradient {
  Shape features;
  int sign;
  const T* other;
  const T* out_gradient;
  T* gradient;

  VOXWARP_HD void operator()(const Site& at) const {
    float sum = 0;
    for (int shift = 0; shift < kCorrelationChannels; ++shift) {
      const Index there = shifted_voxel(at, features.extent, shift, sign);
      if (there < 0) continue;
      sum += widen(out_gradient[(sign > 0 ? at.voxel : there) * kCorrelationChannels + shift]) *
             widen(other[there * features.channels + at.c]);
    }
    gradient[at.element] = T(sum / static_cast<float>(features.channels));
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::Correlate);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::CorrelationGradient);
}  // namespace voxwarp
