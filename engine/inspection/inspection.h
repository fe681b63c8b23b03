// What `voxwarp check` says about data that can be read, and what `voxwarp init` makes of it.
#pragma once

#include <string>
#include <vector>

#include "core/shape.h"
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

/// The text of a config that suits the data in `dir`: one split's folder, or a folder that holds
/// train and perhaps valid and test. Scans of more than `most_voxels` get a coarser spacing. Data
/// that cannot be trained on is an InputError.
std::string suggest_config(const std::string& dir, Index most_voxels, int threads);

}  // namespace voxwarp
