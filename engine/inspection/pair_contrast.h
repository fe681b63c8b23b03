#pragma once

#include "data/dataset/summary.h"

namespace voxwarp {

/// Whether the scans of a pair usually have differently shaped histograms. It needs no alignment.
/// A false alarm costs little, since `mind` suits one contrast too.
bool pairs_differ_in_contrast(const SplitSummary& split, ScanCache& cache);

}  // namespace voxwarp
