#pragma once

#include "core/kernel_math.h"

namespace voxwarp {

/// Dice or Jaccard as a loss, from I = sum(t p) and S = sum(t + p) over V voxels. A background
/// weight w mixes in the same sums for 1 - t and 1 - p:
///   I' = (1 - w) I + w (V - S + I),   S' = (1 - w) S + w (2 V - S)
///   Dice: -(2 I' + a) / (S' + b),     Jaccard: -(I' + a) / (S' - I' + b)
struct OverlapScore {
  enum class Kind { dice, jaccard };

  Kind kind = Kind::dice;
  float background_weight = 0;
  float smooth_numerator = 1e-5F;
  float smooth_denominator = 1e-5F;
  /// S = sum(t^2 + p^2), for no blur and no background weight. The plain S rewards a field for
  /// stretching a label's rim, which sharpens its interpolated edge, and squeezing its inside.
  bool squared = false;

  struct Result {
    float loss;
    /// Its derivatives by I and by S.
    float by_intersection, by_size;
  };

  VOXWARP_HD Result evaluate(double intersection, double size, double voxels) const {
    const double w = background_weight;
    const double both = intersection + w * (voxels - size);
    const double total = (1 - 2 * w) * size + 2 * w * voxels;
    const double factor = kind == Kind::dice ? 2 : 1;
    const double removed = kind == Kind::dice ? 0 : 1;
    const double denominator = total - removed * both + smooth_denominator;
    if (denominator == 0) return {0, 0, 0};
    const double score = (factor * both + smooth_numerator) / denominator;
    const double by_both = -(factor + removed * score) / denominator;
    const double by_total = score / denominator;
    return {static_cast<float>(-score), static_cast<float>(by_both),
            static_cast<float>((1 - 2 * w) * by_total - w * by_both)};
  }
};

}  // namespace voxwarp
