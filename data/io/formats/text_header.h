#pragma once

#include <filesystem>
#include <optional>

#include "core/shape.h"

namespace voxwarp::data {

/// The most bytes of values that a NRRD or MetaImage file, or the data file that it names, can
/// hold. ITK does not tell, and allocates before it finds out. Empty if the values are in many
/// files. An InputError if the data file is missing, or its encoding is one that ITK lacks.
std::optional<Index> most_value_bytes(const std::filesystem::path& header_path);

}  // namespace voxwarp::data
