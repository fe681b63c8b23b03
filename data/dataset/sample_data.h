// The built-in sample data: phantoms that are written once and then read like any other files.
#pragma once

#include <filesystem>
#include <string>

#include "data/scan.h"

namespace voxwarp {

/// For builtin:<type>/<split>, its folder in the user's cache, which is written if it is missing.
/// Anything else is returned as it is.
std::filesystem::path resolve_builtin(const std::string& dir);

/// A textured body with four organs, labelled 1 to 4, on 32^3 voxels of 2 mm, with a mask of the
/// body and landmarks. All phantoms are smooth deformations of one anatomy; those of one subject
/// have part of the deformation in common.
Scan make_phantom(int subject, int visit);

}  // namespace voxwarp
