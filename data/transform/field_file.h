#pragma once

#include <filesystem>

#include "voxwarp/transform.h"

namespace voxwarp {

/// Reads a vector image as ITK 5.4 does: the vectors of a NIfTI file with intent 1006
/// (displacement) are in RAS, and all others, such as intent 1007 (vector), are in LPS. A plain 4D
/// file is refused, because nothing says what its units are.
Image read_field(const std::filesystem::path& path);

/// In NIfTI: dimensions X, Y, Z, 1, 3, intent 1007 and LPS vectors, which every ITK reads alike.
void write_field(const std::filesystem::path& path, const Image& lps_mm);

}  // namespace voxwarp
