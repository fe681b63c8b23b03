// One reader for each family of formats. They take nothing from a header but geometry and values.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/shape.h"
#include "data/io/formats/voxels.h"
#include "data/io/volume_file.h"
#include "voxwarp/geometry.h"

namespace voxwarp {

/// What a file says that its channels are.
enum class Channels {
  series,
  /// Displacements in millimetres, if it is a field.
  vectors,
  fsl_field,
  niftyreg_displacements,
  niftyreg_positions,
  spm_positions,
  /// Of a spline or a velocity, from FSL or NiftyReg.
  coefficients,
  /// Red, green and blue.
  colours,
  /// The lower triangle of each, row by row.
  symmetric_matrices,
};

struct StoredVolume {
  Image volume;
  Channels channels = Channels::series;
  /// For Channels::vectors.
  Matrix3 vectors_to_lps;
};

/// Chooses the reader, and checks the geometry. Values that are not finite stay as they are.
StoredVolume read_stored_volume(const VolumeSource& source, LargeIds* ids = nullptr);

Index count_not_finite(const Image& volume);

/// Whether the map is finite, and its axes span three dimensions.
bool is_usable(const Affine& voxel_to_world);

[[noreturn]] void refuse_colour(const std::filesystem::path& path);

/// NIfTI-1, NIfTI-2 and Analyze, as one file or as either file of a .hdr/.img pair.
StoredVolume read_nifti(const std::filesystem::path& path, LargeIds* ids);
StoredVolume read_mgh(const std::filesystem::path& path, LargeIds* ids);
/// NRRD, MetaImage or MINC.
StoredVolume read_with_itk(const std::filesystem::path& path, Format format, LargeIds* ids);
/// PNG, JPEG or TIFF: one slice, grey or in colour, whose pixels are 1 mm. With `ids`, a palette's
/// indices are read in place of its colours.
StoredVolume read_picture(const std::filesystem::path& path, LargeIds* ids);
/// In as few bits as hold its values, and atomically. The geometry is lost.
void write_picture(const std::filesystem::path& path, const Image& picture);

/// A file of several frames, or a folder of slices.
StoredVolume read_dicom(const std::filesystem::path& path);
struct DicomHeader;
/// The frames of a DICOM file as it stores them: in its order, and without slope and intercept.
std::vector<float> read_dicom_pixels(const DicomHeader& file);
/// Without a dataset's name, the file's only one.
StoredVolume read_hdf5(const VolumeSource& source, LargeIds* ids);

/// The files that read_nifti() reads for that name.
std::vector<std::filesystem::path> nifti_files(const std::filesystem::path& path);
/// Those that hold the values of a NRRD or MetaImage header, unless it holds them itself.
std::vector<std::filesystem::path> detached_data_files(const std::filesystem::path& path);

// ITK's writers are not used: they compress on one thread, need a second copy of the values, do not
// all notice a failed write, and call every stack in NRRD a vector image.

struct Storage {
  NumberType type = NumberType::f32;
  Channels channels = Channels::series;
};

/// NIfTI-1, with the sform and the qform in agreement. A sheared grid gets the sform alone.
Blocks nifti_bytes(const Image& volume, const Storage& storage);

void write_nrrd(AtomicFile& file, const Image& volume, const Storage& storage);
void write_metaimage(AtomicFile& file, const Image& volume, const Storage& storage);

// What is read of a file before ITK opens it, since the libraries behind ITK trust its header.

/// Where one frame of a DICOM file lies, and what its pixels mean.
struct DicomFrame {
  std::optional<Vec3> position_lps;
  /// Of a row and then of a column.
  std::vector<double> directions;
  /// Between rows, and then between columns.
  std::vector<double> spacing_mm;
  double slope = 1;
  double intercept = 0;
};

struct DicomHeader {
  std::filesystem::path path;
  std::string series;
  /// Of one frame.
  Extent extent;
  std::vector<DicomFrame> frames;
  /// Where the file says MONOCHROME1, if it does.
  std::optional<std::size_t> monochrome1_at;
};

/// Empty for a DICOM file that is no image, such as an index, a report or a set of contours. An
/// InputError unless the file is whole, and its pixels are grey.
std::optional<DicomHeader> read_dicom_header(const std::filesystem::path& path);

/// An InputError that names a tool for the job, if this DICOM file is an RTSTRUCT.
void refuse_structure_set(const std::filesystem::path& path);

/// 1 for a netCDF file and 2 for an HDF5 file. An InputError for anything else, and for a netCDF
/// file that is cut short, whose library would make up the missing values.
int minc_version(const std::filesystem::path& path);

/// What ITK misses in the header of a NRRD or MetaImage file.
struct TextHeader {
  /// The most bytes of values that the file, or the data file that it names, can hold; empty if
  /// they are in many files. ITK allocates before it finds out.
  std::optional<Index> most_bytes;
  /// From a NRRD file's own fields, which ITK converts for only some spaces and no units.
  std::optional<Affine> voxel_to_lps;
  Matrix3 vectors_to_lps;
  /// Whether the axis that is not in space is no vector, but time or a list.
  bool is_series = false;
  /// If a NRRD file's own fields give the step along that axis.
  std::optional<Timing> timing;
};

/// An InputError for damaged compressed values, a missing data file or an encoding that ITK lacks.
TextHeader read_text_header(const std::filesystem::path& path);

}  // namespace voxwarp
