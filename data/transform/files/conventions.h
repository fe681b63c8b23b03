// What transform_file.cpp chooses among.
#pragma once

#include "data/io/formats/formats.h"
#include "data/transform/files/transform_file.h"

namespace voxwarp {

/// One file of a chain.
struct FileStep {
  StoredTransform stored;
  /// What the file says, or else what the user did. One of FSL's leads from the fixed scan's space
  /// of fsl_to_lps() to the moving scan's.
  Convention convention = Convention::itk;
};

/// FSL measures millimetres by pixdim, from a scan's first voxel along its axes, and along i from
/// the other end if the axes are right-handed.
Affine fsl_to_lps(const Grid& grid);

FileStep read_field_step(const std::filesystem::path& path, std::optional<Convention> from);
/// `lps_mm` leads to `moving`, which only FSL needs.
void write_field(const std::filesystem::path& path, Image lps_mm, Convention to,
                 const std::optional<Grid>& moving);

/// Any file that is no field: see names_field().
FileStep read_matrix_step(const std::filesystem::path& path, std::optional<Convention> from);
void write_matrix(const std::filesystem::path& path, const Affine& map, Convention to,
                  const PairGrids& grids, int axes);

/// One transform as ITK stores it.
struct ItkRecord {
  /// Such as AffineTransform_double_3_3.
  std::string type;
  std::vector<double> parameters;
  std::vector<double> fixed_parameters;
};

/// What the records of one file mean, by ITK's own classes.
StoredTransform from_itk(const std::vector<ItkRecord>& records, const std::filesystem::path& path);
ItkRecord to_itk(const Affine& map, int axes);
ItkRecord to_itk(const Image& lps_mm);

std::vector<ItkRecord> read_itk_hdf5(const std::filesystem::path& path);
void write_itk_hdf5(const std::filesystem::path& path, const ItkRecord& record);

}  // namespace voxwarp
