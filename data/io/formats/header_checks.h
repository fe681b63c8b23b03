// What is read of a file before ITK opens it, since the libraries behind ITK trust its header.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/shape.h"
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

/// 1 for a netCDF file and 2 for an HDF5 file. An InputError for anything else, and for a netCDF
/// file that is cut short, whose library would make up the missing values.
int minc_version(const std::filesystem::path& path);

/// The most bytes of values that a NRRD or MetaImage file, or the data file that it names, can
/// hold; empty if they are in many files. ITK allocates before it finds out, and misses damage to
/// compressed values. An InputError for that, a missing data file or an encoding that ITK lacks.
std::optional<Index> most_value_bytes(const std::filesystem::path& header_path);

}  // namespace voxwarp
