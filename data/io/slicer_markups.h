// 3D Slicer's own files of points. An .fcsv is read as any other table.
#pragma once

#include "data/io/points_file.h"

namespace voxwarp {

/// A .mrk.json of one list, in LPS millimetres.
PointTable read_markups(const std::filesystem::path& path);

// The text of a file, in LPS millimetres and with the points' names.
std::string markups_text(const PointTable& table);
std::string fcsv_text(const PointTable& table);

/// Slicer stores such a point at the origin, or where it last lay.
[[noreturn]] void refuse_unplaced(const std::filesystem::path& path, std::size_t point);

}  // namespace voxwarp
