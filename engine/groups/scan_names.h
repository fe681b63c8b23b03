#pragma once

#include "data/io/input_set.h"

namespace voxwarp {

/// For each image, a name for its folder of results: that of its file, after those of as many of
/// the folders above as tell it from the others. An InputError if one is given twice.
std::vector<std::string> distinct_names(const Paths& images);

}  // namespace voxwarp
