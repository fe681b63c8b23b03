#pragma once

#include <filesystem>
#include <vector>

#include "core/parallel/shared_library.h"

namespace voxwarp::gpu {

/// Unless the process has the file `name` already, loads it from LD_LIBRARY_PATH, the host's
/// folders, `folders` or the system's, in that order.
SharedLibrary find_library(const std::string& name,
                           const std::vector<std::filesystem::path>& folders);

/// "9.19.0" for 91900, as cuDNN and NCCL number their versions.
std::string dotted(int version);

}  // namespace voxwarp::gpu

/// In an initialiser list: the function `name` of `library`, with the type that its header gives.
#define VOXWARP_FUNCTION(library, name) (library).function<decltype(name)>(#name)
