#pragma once

#include <string>

#include "core/shape.h"

namespace voxwarp {

struct SuggestionOptions {
  /// Larger scans get a coarser spacing.
  Index most_voxels = Extent::cube(128).voxels();
  int threads = 1;
};

/// The text of a config that suits the data in `dir`: one split's folder, or a folder that holds
/// train and perhaps valid and test. Data that cannot be trained on is an InputError.
std::string suggest_config(const std::string& dir, const SuggestionOptions& options);

}  // namespace voxwarp
