// A pair's figures that do not come straight from data/metrics.
#pragma once

#include <vector>

#include "app/prediction/pair_result.h"
#include "data/transform/displacement_field.h"

namespace voxwarp {

/// Compares `fixed` with `moving` as `start_lps` alone places it, and with `warped`, on the grid of
/// `warped`.
std::vector<LabelResult> score_warped_label(const data::Volume& moving, data::Volume fixed,
                                            const data::Volume& warped,
                                            const data::Affine& start_lps);

/// Pearson's correlation of two volumes on one grid, where neither is NaN; kNoValue if either is
/// constant there.
double correlation(const data::Volume& a, const data::Volume& b);

/// The distance between each of `a`, carried through `a_to_b`, and its twin in `b`.
std::vector<double> distances_mm(const std::vector<data::Vec3>& a, const std::vector<data::Vec3>& b,
                                 const data::Affine& a_to_b = {});

}  // namespace voxwarp
