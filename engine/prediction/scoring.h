// A pair's figures that do not come straight from data/metrics.
#pragma once

#include <vector>

#include "data/volume.h"
#include "engine/prediction/pair_result.h"

namespace voxwarp {

/// Compares `fixed` with `moving` as `start_lps` alone places it, and with `warped`, on the grid of
/// `warped`.
std::vector<LabelResult> score_warped_label(const Image& moving, Image fixed, const Image& warped,
                                            const Affine& start_lps);

/// Pearson's correlation of two volumes on one grid, where neither is NaN; kNoValue if either is
/// constant there.
double correlation(const Image& a, const Image& b);

/// The distance between each of `a`, carried through `a_to_b`, and its twin in `b`.
std::vector<double> distances_mm(const std::vector<Vec3>& a, const std::vector<Vec3>& b,
                                 const Affine& a_to_b = {});

}  // namespace voxwarp
