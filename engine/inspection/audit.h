// What `voxwarp check` says about data that can be read.
#pragma once

#include <string>
#include <vector>

#include "data/dataset/survey.h"

namespace voxwarp {

/// A few lines on a split's shapes, spacings, orientations, labels and pairs.
std::string describe_split(const SplitSurvey& split, const Preprocessing& preprocessing);

/// What would let training run, but could spoil its result.
std::vector<std::string> find_doubts(const Survey& survey, const DatasetOptions& options);

/// How far apart a pair's centres of mass lie on the network's grid, in the fixed scan's
/// millimetres.
double offset_after_placing_mm(const ScanOutline& moving, const ScanOutline& fixed,
                               const Preprocessing& preprocessing);

}  // namespace voxwarp
