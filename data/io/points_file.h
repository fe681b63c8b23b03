// Landmarks: a CSV of x,y,z, with or without a header.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "data/geometry/grid.h"

namespace voxwarp {

/// Millimetres in LPS or RAS, or voxel indices of the image that count from 0 or from 1.
enum class PointSpace { lps, ras, voxel0, voxel1 };

/// The names of PointSpace's values, in order.
inline const std::vector<std::string_view> kPointSpaceNames = {"lps", "ras", "voxel0", "voxel1"};

/// The map from coordinates in `space` to LPS millimetres, for points of an image on `grid`.
Affine point_space_to_lps(PointSpace space, const Grid& grid);

/// The points in LPS millimetres. Warns about those outside `grid`, the grid of their image.
std::vector<Vec3> read_points(const std::filesystem::path& path, PointSpace space,
                              const Grid& grid);

/// Writes columns x, y and z in `space`, and error_mm if `errors_mm` is not empty.
void write_points(const std::filesystem::path& path, const std::vector<Vec3>& points_lps,
                  PointSpace space, const Grid& grid, const std::vector<double>& errors_mm = {});

}  // namespace voxwarp
