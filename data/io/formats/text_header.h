#pragma once

#include <filesystem>
#include <optional>

#include "core/shape.h"

namespace voxwarp {

/// The most bytes of values that a NRRD or MetaImage file, or the data file that it names, can
/// hold; empty if they are in many files. ITK allocates before it finds out, and misses damage to
/// compressed values. An InputError for that, a missing data file or an encoding that ITK lacks.
std::optional<Index> most_value_bytes(const std::filesystem::path& header_path);

}  // namespace voxwarp
