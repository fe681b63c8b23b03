#pragma once

#include "data/dataset/summary.h"

namespace voxwarp {

/// An InputError that names the validation scans whose values are those of a training scan. Two
/// kinds are deliberate: the scans of a folder or a list that the config names in both splits, and
/// an atlas that every pair shares.
void refuse_leaks(const DatasetSummary& summary, const DatasetOptions& options);

}  // namespace voxwarp
