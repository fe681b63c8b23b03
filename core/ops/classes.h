// From scores to class indices, which are float32: 0 for the background, whose score is always
// zero, and c + 1 for channel c. These ops have no gradient.
#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// The class with the highest score at each voxel; of equals, the first.
Tensor likeliest_class(const Tensor& scores);

/// Scores that are a pointwise convolution of features, all in float32.
struct LinearScores {
  Tensor features;
  /// As convolve() takes them, with a window of 1.
  Tensor weights;
  Tensor bias;
};

/// The likeliest class of `scores` resized to `extent`, without ever holding a volume of them. A
/// voxel chooses among the classes that win at the eight voxels around it.
Tensor likeliest_class(const LinearScores& scores, Extent extent);

}  // namespace voxwarp
