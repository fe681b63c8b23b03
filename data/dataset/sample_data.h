// The built-in sample data: phantoms that are written once and then read like any other files.
#pragma once

#include <filesystem>
#include <string>

namespace voxwarp {

/// For builtin:<type>/<split>, its folder in the user's cache, which is written if it is missing.
/// Anything else is returned as it is.
std::filesystem::path resolve_builtin(const std::string& dir);

}  // namespace voxwarp
