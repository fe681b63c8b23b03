#pragma once

#include "core/ops/losses/mean_kernel.h"

namespace voxwarp::kernels {

struct SumImageMoments {
  const float* truth;
  const float* prediction;
  VoxelWeights weights;

  VOXWARP_HD Sums<6> operator()(const Site& at) const {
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

  VOXWARP_HD void operator()(Index n) const {
    constexpr double kSmooth = 1e-5;
    const double* sum = sums + 6 * n;
    const double mass = greater(sum[0], 1.0);
    const double t = sum[1] / mass;
    const double p = sum[2] / mass;
    const double truth_variance = sum[3] / mass - t * t;
    const double covariance = sum[5] / mass - t * p;
    const double denominator = truth_variance * (sum[4] / mass - p * p) + kSmooth;
    const double correlation = (squared(covariance) + kSmooth) / denominator;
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
VOXWARP_REDUCTION(kernels::SumImageMoments);
VOXWARP_KERNEL(kernels::FinishGncc);
VOXWARP_KERNEL(kernels::GnccGradient);
}  // namespace voxwarp
