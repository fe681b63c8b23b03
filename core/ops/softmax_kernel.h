#pragma once

#include "core/cpu/kernels/tuned.h"
#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

/// Over the voxels, like its gradient.
struct ForegroundSoftmax {
  const float* logits;
  int classes;
  float* out;

  VOXWARP_HD void operator()(Index voxel) const {
    const float* logit = logits + voxel * classes;
    float* share = out + voxel * classes;
    float largest = 0;
    for (int c = 0; c < classes; ++c) largest = greater(largest, logit[c]);
    float total = largest > 0 ? expf(-largest) : 1;
    for (int c = 0; c < classes; ++c) total += share[c] = expf(logit[c] - largest);
    for (int c = 0; c < classes; ++c) share[c] /= total;
  }
};

struct SoftmaxGradient {
  const float* out;
  const float* out_gradient;
  int classes;
  float* gradient;

  VOXWARP_HD void operator()(Index voxel) const {
    const Index first = voxel * classes;
    float mean = 0;
    for (Index e = first; e < first + classes; ++e) mean += out[e] * out_gradient[e];
    for (Index e = first; e < first + classes; ++e) gradient[e] = out[e] * (out_gradient[e] - mean);
  }
};

struct OneHot {
  const float* indices;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    out[at.element] = indices[at.voxel] == static_cast<float>(at.c + 1) ? 1.0F : 0.0F;
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::ForegroundSoftmax);
VOXWARP_KERNEL(kernels::SoftmaxGradient);
VOXWARP_KERNEL(kernels::OneHot);
VOXWARP_TUNED_KERNEL(kernels::ForegroundSoftmax);
VOXWARP_TUNED_KERNEL(kernels::SoftmaxGradient);
VOXWARP_TUNED_KERNEL(kernels::OneHot);
}  // namespace voxwarp
