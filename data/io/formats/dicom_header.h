#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "voxwarp/geometry.h"

namespace voxwarp {

/// What is needed to place a DICOM image among others.
struct DicomHeader {
  std::filesystem::path path;
  std::string series;
  Index frames = 1;
  std::optional<Vec3> position_lps;
  /// Of a row and then of a column.
  std::vector<double> directions;
};

/// Empty for a DICOM file that is no image, such as an index, a report or a set of contours. An
/// InputError unless the file is whole, and its pixels are grey.
std::optional<DicomHeader> read_dicom_header(const std::filesystem::path& path);

}  // namespace voxwarp
