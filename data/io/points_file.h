// Landmarks: a CSV of x,y,z, with or without a header, or a file of Slicer's or elastix's.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "data/geometry/grid.h"
#include "data/io/csv_file.h"

namespace voxwarp {

/// Millimetres in LPS or RAS, or voxel indices of the image that count from 0 or from 1.
enum class PointSpace { lps, ras, voxel0, voxel1 };

/// The names of PointSpace's values, in order.
inline const std::vector<std::string_view> kPointSpaceNames = {"lps", "ras", "voxel0", "voxel1"};

/// The map from coordinates in `space` to LPS millimetres, for points of an image on `grid`.
Affine point_space_to_lps(PointSpace space, const Grid& grid);

struct PointTable {
  std::vector<Vec3> points_lps;
  /// The file's other columns: a header, and then a row for each point. Empty if it has none.
  std::vector<CsvRow> others;

  /// From a column `label` or `name`. Empty if there is none.
  std::vector<std::string> names;

  /// For messages, such as `point 3 (apex)`.
  std::string name_of(std::size_t point) const;
};

/// A file that says which space it is in overrules `space`. Warns about the points outside `own`,
/// the grid of their image, which points in voxels need. In a slice, or with `axes` of 2, two
/// coordinates are enough.
PointTable read_points(const std::filesystem::path& path, PointSpace space,
                       const std::optional<Grid>& own, int axes = 3);

/// Names the first of them.
void warn_of_points_outside(const std::filesystem::path& path, const PointTable& table,
                            const Grid& grid, std::string_view problem, std::string_view advice);

/// An InputError unless write_points knows the name's extension.
void check_points_output_name(const std::filesystem::path& path);

/// Writes columns x, y and z in `space`, and then the others; or a file of Slicer's, if the name is
/// that of one.
void write_points(const std::filesystem::path& path, const PointTable& table, PointSpace space,
                  const Grid& grid);

}  // namespace voxwarp
