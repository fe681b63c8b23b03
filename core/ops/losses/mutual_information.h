#pragma once

#include "core/tensor.h"

namespace voxwarp {

struct MutualInformationOptions {
  static constexpr int kMostBins = 256;
  static constexpr float kWidestSigma = 2.5F;

  /// At least 2. Their centres are spread evenly from `low` to `high`; values beyond are clamped.
  int bins = 23;
  /// The width of the Gaussian that shares a voxel among the bins, in bins.
  float sigma = 0.5F;
  float low = 0;
  float high = 1;
};

/// Minus the mutual information of two images, over the mask if there is one:
///   -sum over bins a and b of J log((J + 1e-5) / (Pa Pb + 1e-5) + 1e-5),
/// where J is their joint histogram and P its margins. Only `prediction` gets a gradient.
Tensor mutual_information_loss(const Tensor& truth, const Tensor& prediction,
                               const MutualInformationOptions& options, const Tensor& mask = {});

}  // namespace voxwarp
