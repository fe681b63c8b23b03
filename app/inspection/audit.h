// What `voxwarp check` says about data that can be read.
#pragma once

#include <string>
#include <vector>

#include "data/dataset/survey.h"

namespace voxwarp {

/// A few lines on a split's shapes, spacings, orientations, labels and pairs.
std::string describe_split(const data::SplitSurvey& split,
                           const data::Preprocessing& preprocessing);

/// What would let training run, but could spoil its result.
std::vector<std::string> find_doubts(const data::Survey& survey,
                                     const data::DatasetOptions& options);

/// How far apart a pair's centres of mass lie on the network's grid, in the fixed scan's
/// millimetres.
double offset_after_placing_mm(const data::ScanOutline& moving, const data::ScanOutline& fixed,
                               const data::Preprocessing& preprocessing);

}  // namespace voxwarp
