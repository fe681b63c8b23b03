#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace voxwarp {

/// The names of the datasets at the top of an HDF5 file, sorted.
std::vector<std::string> list_h5_datasets(const std::filesystem::path& path);

}  // namespace voxwarp
