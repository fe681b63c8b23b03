// The squared correlation of two images, in a window around each voxel or over the whole.
#pragma once

#include <vector>

#include "core/tensor.h"

namespace voxwarp {

struct LnccOptions {
  /// The weights of the window along each axis: symmetric, and odd in number.
  std::vector<double> window = std::vector<double>(9, 1.0);
  float smooth_numerator = 0;
  float smooth_denominator = 1e-5F;
};

/// Minus the mean squared local correlation of two images,
///   (C^2 + smooth_numerator) / (Vt Vp + smooth_denominator),
/// where C, Vt and Vp are the window's weighted sums of products of deviations from its means.
///
/// Without a mask, windows see zeros beyond the volume, but copies along an axis of size 1. With
/// one, they and the mean see only the voxels under it. Only `prediction` gets a gradient.
Tensor lncc(const Tensor& truth, const Tensor& prediction, const LnccOptions& options,
            const Tensor& mask = {});

/// Minus the squared correlation of two images, over the mask if there is one:
/// -(covariance^2 + smooth_numerator) / (product of the variances + 1e-5). Only `prediction` gets a
/// gradient.
Tensor gncc(const Tensor& truth, const Tensor& prediction, const Tensor& mask = {},
            double smooth_numerator = 0);

}  // namespace voxwarp
