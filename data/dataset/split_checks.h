#pragma once

#include "data/dataset/survey.h"

namespace voxwarp {

/// Checks that the scans of a split suit each other and the network's grid. What would stop
/// training is added to `problems`, and lesser matters are logged as warnings.
void check_split(const SplitSurvey& split, const SplitOptions& options,
                 const Preprocessing& preprocessing, Problems& problems);

}  // namespace voxwarp
