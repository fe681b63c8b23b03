// Sums of squares less the squared sum lose every digit in float32 when the intensities are far
// from zero. So the window grows one axis at a time by merging centred moments, each merge working
// relative to the mean at its own centre.
#pragma once

#include "core/ops/losses/mean_kernel.h"

namespace voxwarp::kernels {

/// Of a weighted set of voxels: its mass, the means of truth and prediction, and the sums of
/// products of deviations from those means.
struct Moments {
  float mass, t, p, tt, pp, tp;
};

/// Single voxels as sets.
struct VoxelMoments {
  const float* truth;
  const float* prediction;
  VoxelWeights weights;

  VOXWARP_HD Moments operator[](Index voxel) const {
    const float mass = weights[voxel];
    return {mass, mass > 0 ? truth[voxel] : 0, mass > 0 ? prediction[voxel] : 0, 0, 0, 0};
  }
};

/// Moments as six one-channel volumes, one after the other.
struct StoredMoments {
  float* planes;
  Index voxels;

  VOXWARP_HD Moments operator[](Index voxel) const {
    const float* at = planes + voxel;
    return {at[0], at[voxels], at[2 * voxels], at[3 * voxels], at[4 * voxels], at[5 * voxels]};
  }
  VOXWARP_HD void store(Index voxel, const Moments& moments) const {
    float* at = planes + voxel;
    at[0] = moments.mass;
    at[voxels] = moments.t;
    at[2 * voxels] = moments.p;
    at[3 * voxels] = moments.tt;
    at[4 * voxels] = moments.pp;
    at[5 * voxels] = moments.tp;
  }
};

/// The union of the sets `part_at(-reach)` to `part_at(reach)`, each weighted by its tap.
template <class PartAt>
VOXWARP_HD Moments merge_window(const float* taps, int reach, const PartAt& part_at) {
  const Moments centre = part_at(0);
  Moments sum{};
  for (int offset = -reach; offset <= reach; ++offset) {
    const Moments part = part_at(offset);
    const float tap = taps[offset + reach];
    const float mass = tap * part.mass;
    const float t = part.t - centre.t;
    const float p = part.p - centre.p;
    sum.mass += mass;
    sum.t += mass * t;
    sum.p += mass * p;
    sum.tt += tap * part.tt + mass * t * t;
    sum.pp += tap * part.pp + mass * p * p;
    sum.tp += tap * part.tp + mass * t * p;
  }
  const float t = sum.mass > 0 ? sum.t / sum.mass : 0;
  const float p = sum.mass > 0 ? sum.p / sum.mass : 0;
  return {sum.mass,           centre.t + t,       centre.p + p,
          sum.tt - sum.t * t, sum.pp - sum.p * p, sum.tp - sum.t * p};
}

template <class Source>
struct WindowAlongAxis {
  Source source;
  Extent extent;
  int axis;
  const float* taps;
  int reach;
  /// The mass of a set beyond the volume, whose values are all zero.
  float padding_mass;

  VOXWARP_HD Moments operator[](const Site& at) const {
    return merge_window(taps, reach, [&](int offset) {
      const int shift = extent[axis] > 1 ? offset : 0;
      const int position = at.along(axis) + shift;
      return position >= 0 && position < extent[axis]
                 ? source[at.voxel + shift * extent.stride(axis)]
                 : Moments{padding_mass, 0, 0, 0, 0, 0};
    });
  }
};

template <class Source>
struct GrowWindow {
  WindowAlongAxis<Source> window;
  StoredMoments out;

  VOXWARP_HD void operator()(const Site& at) const { out.store(at.voxel, window[at]); }
};

/// A whole window's term of the loss. Voxel x changes that of a window that holds it with weight w
/// by
///   w (A (t(x) - mean t) + B (p(x) - mean p)),
/// so unless `factors` is null it gets three volumes: A, B and A mean t + B mean p.
struct WindowScore {
  VoxelWeights weights;
  float smooth_numerator, smooth_denominator;
  float* factors;
  Index voxels;

  VOXWARP_HD Sums<2> operator()(Index voxel, const Moments& moments) const {
    const float weight = weights[voxel];
    const float truth_variance = greater(0.0F, moments.tt);
    const float denominator = truth_variance * greater(0.0F, moments.pp) + smooth_denominator;
    const float inverse = denominator == 0 ? 0 : 1 / denominator;
    const float correlation = (squared(moments.tp) + smooth_numerator) * inverse;
    if (factors != nullptr) {
      const float a = -2 * weight * moments.tp * inverse;
      const float b = 2 * weight * correlation * truth_variance * inverse;
      factors[voxel] = a;
      factors[voxel + voxels] = b;
      factors[voxel + 2 * voxels] = a * moments.t + b * moments.p;
    }
    return {{-weight * correlation, weight}};
  }
};

/// The last pass.
struct CorrelateWindows {
  WindowAlongAxis<StoredMoments> window;
  WindowScore score;

  VOXWARP_HD Sums<2> operator()(const Site& at) const { return score(at.voxel, window[at]); }
};

/// `factors` are those of WindowScore, filtered by the window.
struct LnccGradient {
  VoxelMoments voxel;
  const float* factors;
  Index voxels;
  const float* upstream;
  float* gradient;

  VOXWARP_HD void operator()(const Site& at) const {
    const float* factor = factors + at.voxel;
    store(at.n, at.voxel, factor[0], factor[voxels], factor[2 * voxels]);
  }
  VOXWARP_HD void store(int sample, Index at, float a, float b, float means) const {
    const Moments own = voxel[at];
    gradient[at] = upstream[sample] * own.mass * (own.t * a + own.p * b - means);
  }
};

struct SumImageMoments {
  const float* truth;
  const float* prediction;
  VoxelWeights weights;

  VOXWARP_HD Sums<6, double> operator()(const Site& at) const {
    const double w = weights[at.voxel];
    const double t = truth[at.voxel];
    const double p = prediction[at.voxel];
    return {{w, w * t, w * p, w * t * t, w * p * p, w * t * p}};
  }
};

/// Over the samples. `factors` gets the means of truth and prediction, and the factors of a voxel's
/// deviation from each in the gradient.
struct FinishGncc {
  const double* sums;
  float* value;
  float* factors;
  double smooth_numerator;

  VOXWARP_HD void operator()(Index n) const {
    constexpr double kSmooth = 1e-5;
    const double* sum = sums + 6 * n;
    const double mass = greater(sum[0], 1.0);
    const double t = sum[1] / mass;
    const double p = sum[2] / mass;
    const double truth_variance = sum[3] / mass - t * t;
    const double covariance = sum[5] / mass - t * p;
    const double denominator = truth_variance * (sum[4] / mass - p * p) + kSmooth;
    const double correlation = (squared(covariance) + smooth_numerator) / denominator;
    value[n] = static_cast<float>(-correlation);
    factors[4 * n] = static_cast<float>(t);
    factors[4 * n + 1] = static_cast<float>(p);
    factors[4 * n + 2] = static_cast<float>(-2 * covariance / (denominator * mass));
    factors[4 * n + 3] =
        static_cast<float>(2 * correlation * truth_variance / (denominator * mass));
  }
};

struct GnccGradient {
  SumImageMoments images;
  const float* factors;
  const float* upstream;
  float* gradient;

  VOXWARP_HD void operator()(const Site& at) const {
    const float* factor = factors + 4 * Index{at.n};
    gradient[at.voxel] = upstream[at.n] * images.weights[at.voxel] *
                         (factor[2] * (images.truth[at.voxel] - factor[0]) +
                          factor[3] * (images.prediction[at.voxel] - factor[1]));
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {

VOXWARP_KERNEL(kernels::GrowWindow<kernels::VoxelMoments>);
VOXWARP_KERNEL(kernels::GrowWindow<kernels::StoredMoments>);
VOXWARP_REDUCTION(kernels::CorrelateWindows);
VOXWARP_KERNEL(kernels::LnccGradient);

VOXWARP_REDUCTION(kernels::SumImageMoments);
VOXWARP_KERNEL(kernels::FinishGncc);
VOXWARP_KERNEL(kernels::GnccGradient);

}  // namespace voxwarp
