#pragma once

#include <filesystem>

namespace voxwarp {

/// 1 for a netCDF file and 2 for an HDF5 file. An InputError for anything else, and for a netCDF
/// file that is cut short, whose library would make up the missing values.
int minc_version(const std::filesystem::path& path);

}  // namespace voxwarp
