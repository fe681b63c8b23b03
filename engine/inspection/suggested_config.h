#pragma once

#include <string>

#include "core/shape.h"

namespace voxwarp {

/// The text of a config that suits the data in `dir`: one split's folder, or a folder that holds
/// train and perhaps valid and test. Scans of more than `most_voxels` get a coarser spacing. Data
/// that cannot be trained on is an InputError.
std::string suggest_config(const std::string& dir, Index most_voxels, int threads);

}  // namespace voxwarp
