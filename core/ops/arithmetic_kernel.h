#pragma once

#include "core/cpu/kernels/tuned.h"
#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

template <class T>
struct Combine {
  const T* a;
  const T* b;
  float a_weight, b_weight;
  T* out;

  VOXWARP_HD void operator()(Index e) const {
    out[e] = T(a_weight * widen(a[e]) + b_weight * widen(b[e]));
  }
  VOXWARP_HD auto with_streams(const auto& use) { return use(a, b, out); }
};

template <class T>
struct Scale {
  const T* x;
  float factor;
  T* out;

  VOXWARP_HD void operator()(Index e) const { out[e] = T(factor * widen(x[e])); }
};

template <class T>
struct Widen {
  const T* x;
  float* out;

  VOXWARP_HD void operator()(Index e) const { out[e] = widen(x[e]); }
  VOXWARP_HD auto with_streams(const auto& use) { return use(x, out); }
};

template <class T>
struct AddWidened {
  const T* x;
  float* total;

  VOXWARP_HD void operator()(Index e) const { total[e] += widen(x[e]); }
};

template <class T>
struct Narrow {
  const float* x;
  T* out;

  VOXWARP_HD void operator()(Index e) const { out[e] = T(x[e]); }
  VOXWARP_HD auto with_streams(const auto& use) { return use(x, out); }
};

struct ScaleSamples {
  const float* x;
  const float* factors;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    out[at.element] = factors[at.n] * x[at.element];
  }
};

/// Over the voxels.
struct ScaleComponents {
  const float* field;
  float factors[3];
  float* out;

  VOXWARP_HD void operator()(Index voxel) const {
    for (int c = 0; c < 3; ++c) out[3 * voxel + c] = factors[c] * field[3 * voxel + c];
  }
};

struct Fill {
  float value;
  float* out;

  VOXWARP_HD void operator()(Index e) const { out[e] = value; }
};

struct Indicate {
  const float* x;
  float low, high;
  float* out;

  VOXWARP_HD void operator()(Index e) const { out[e] = x[e] >= low && x[e] <= high ? 1.0F : 0.0F; }
};

struct OneHot {
  const float* indices;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    out[at.element] = indices[at.voxel] == static_cast<float>(at.c + 1) ? 1.0F : 0.0F;
  }
};

struct Multiply {
  const float* a;
  const float* b;
  float* out;

  VOXWARP_HD void operator()(Index e) const { out[e] = a[e] * b[e]; }
};

struct DivideVoxels {
  const float* x;
  const float* weights;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    out[at.element] = weights[at.voxel] > 0 ? x[at.element] / weights[at.voxel] : 0;
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::Combine);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::Scale);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::Widen);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::Narrow);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::AddWidened);
VOXWARP_KERNEL(kernels::ScaleSamples);
VOXWARP_KERNEL(kernels::ScaleComponents);
VOXWARP_KERNEL(kernels::Fill);
VOXWARP_KERNEL(kernels::Indicate);
VOXWARP_KERNEL(kernels::Multiply);
VOXWARP_KERNEL(kernels::DivideVoxels);
VOXWARP_KERNEL(kernels::OneHot);
VOXWARP_TUNED_KERNEL(kernels::OneHot);
}  // namespace voxwarp
