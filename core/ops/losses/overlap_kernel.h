#pragma once

#include "core/cpu/kernels/tuned.h"
#include "core/kernel.h"
#include "core/ops/losses/overlap_score.h"

namespace voxwarp::kernels {

/// How much of a voxel a zero-padded blur keeps inside the volume: a product over the axes.
struct Coverage {
  /// The factors along i, then j, then k.
  const float* factors;
  Extent extent;

  VOXWARP_HD float operator[](const Site& at) const {
    return factors[at.i] * factors[extent.i + at.j] * factors[extent.i + extent.j + at.k];
  }
};

struct SumOverlap {
  const float* truth;
  const float* twice_blurred_truth;
  const float* prediction;
  Coverage coverage;
  bool squared;

  VOXWARP_HD Sums<2> operator()(const Site& at) const {
    const float p = prediction[at.element];
    const float t = truth[at.element];
    return {
        {twice_blurred_truth[at.element] * p, coverage[at] * (squared ? t * t + p * p : t + p)}};
  }
};

/// Over the samples.
struct ScoreOverlap {
  const double* sums;
  int classes;
  double voxels;
  OverlapScore score;
  float* loss;
  float* derivatives;

  VOXWARP_HD void operator()(Index n) const {
    const float share = 1 / static_cast<float>(classes);
    float total = 0;
    for (Index s = 2 * n * classes; s < 2 * (n + 1) * classes; s += 2) {
      const OverlapScore::Result result = score.evaluate(sums[s], sums[s + 1], voxels);
      total += result.loss;
      derivatives[s] = share * result.by_intersection;
      derivatives[s + 1] = share * result.by_size;
    }
    loss[n] = share * total;
  }
};

struct OverlapGradient {
  const float* twice_blurred_truth;
  Coverage coverage;
  const float* derivatives;
  int channels;
  const float* upstream;
  float* gradient;
  /// The prediction if the score is squared, and otherwise null.
  const float* squared;

  VOXWARP_HD void operator()(const Site& at) const {
    const float* by = derivatives + 2 * (Index{at.n} * channels + at.c);
    gradient[at.element] =
        upstream[at.n] * (by[0] * twice_blurred_truth[at.element] +
                          by[1] * (squared != nullptr ? 2 * squared[at.element] : coverage[at]));
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_REDUCTION(kernels::SumOverlap);
VOXWARP_KERNEL(kernels::ScoreOverlap);
VOXWARP_KERNEL(kernels::OverlapGradient);
VOXWARP_TUNED_KERNEL(kernels::OverlapGradient);
VOXWARP_TUNED_REDUCTION(kernels::SumOverlap);
}  // namespace voxwarp
