// Losses that are a weighted mean of local terms. Such a loss is a "penalty": a struct with
//   Sums<2> operator()(const Site&) const    the weighted term, and its weight
//   float derivative(const Site&) const      of the sum of the weighted terms, by the input there
#pragma once

#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

/// Optional weights of the voxels: null gives every voxel the weight 1.
struct VoxelWeights {
  const float* mask;

  VOXWARP_HD float operator[](Index voxel) const { return mask != nullptr ? mask[voxel] : 1.0F; }
};

/// Over the samples. With no weight at all, the mean and its gradient are zero.
struct FinishMean {
  const double* sums;
  int channels;
  float* mean;
  float* inverse_weight;

  VOXWARP_HD void operator()(Index n) const {
    double total = 0;
    double weight = 0;
    for (int c = 0; c < channels; ++c) {
      total += sums[2 * (n * channels + c)];
      weight += sums[2 * (n * channels + c) + 1];
    }
    mean[n] = weight > 0 ? static_cast<float>(total / weight) : 0;
    inverse_weight[n] = weight > 0 ? static_cast<float>(1 / weight) : 0;
  }
};

template <class Penalty>
struct PenaltyGradient {
  Penalty penalty;
  /// For each sample, the gradient of the loss with respect to the sum of its terms.
  const float* upstream;
  float* gradient;

  VOXWARP_HD void operator()(const Site& at) const {
    gradient[at.element] = upstream[at.n] * penalty.derivative(at);
  }
};

/// Over one element.
struct AddToTotals {
  const float* values;
  const float* weights;
  int samples;
  double* totals;

  VOXWARP_HD void operator()(Index) const {
    for (int n = 0; n < samples; ++n) {
      if (!is_finite(values[n])) continue;
      const double weight = weights != nullptr ? weights[n] : 1;
      totals[0] += weight * values[n];
      totals[1] += weight;
    }
  }
};

}  // namespace voxwarp::kernels

#define VOXWARP_PENALTY(Penalty) \
  VOXWARP_REDUCTION(Penalty);    \
  VOXWARP_KERNEL(kernels::PenaltyGradient<Penalty>)

namespace voxwarp {
VOXWARP_KERNEL(kernels::FinishMean);
VOXWARP_KERNEL(kernels::AddToTotals);
}  // namespace voxwarp
