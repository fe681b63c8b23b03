// One reader for each family of formats. They take nothing from a header but geometry and values.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/shape.h"
#include "data/io/formats/voxels.h"
#include "data/io/volume_file.h"
#include "voxwarp/geometry.h"

namespace voxwarp {

/// What a file says that its channels are.
enum class Channels { series, lps_vector, ras_vector };

struct StoredVolume {
  Image volume;
  Channels channels = Channels::series;
};

/// Chooses the reader, and checks the geometry. Values that are not finite stay as they are.
StoredVolume read_stored_volume(const VolumeSource& source);

Index count_not_finite(const Image& volume);

/// Whether the map is finite, and its axes span three dimensions.
bool is_usable(const Affine& voxel_to_world);

[[noreturn]] void refuse_colour(const std::filesystem::path& path);

/// NIfTI-1, NIfTI-2 and Analyze, as one file or as either file of a .hdr/.img pair.
StoredVolume read_nifti(const std::filesystem::path& path);
StoredVolume read_mgh(const std::filesystem::path& path);
/// NRRD, MetaImage, MINC, or one DICOM file.
StoredVolume read_with_itk(const std::filesystem::path& path, Format format);
StoredVolume read_dicom_file(const std::filesystem::path& path);
StoredVolume read_dicom_folder(const std::filesystem::path& folder);
/// Without a dataset's name, the file's only one.
StoredVolume read_hdf5(const VolumeSource& source);

/// Guards the HDF5 library, which most builds leave unsafe for threads. MINC uses it too.
std::mutex& hdf5_mutex();

// ITK's writers are not used: they compress on one thread, need a second copy of the values, do not
// all notice a failed write, and call every stack in NRRD a vector image.

struct Storage {
  NumberType type = NumberType::f32;
  bool is_vector = false;
};

/// NIfTI-1, with the sform and the qform in agreement. A sheared grid gets the sform alone.
Blocks nifti_bytes(const Image& volume, const Storage& storage);

void write_nrrd(AtomicFile& file, const Image& volume, const Storage& storage);
void write_metaimage(AtomicFile& file, const Image& volume, const Storage& storage);

// What is read of a file before ITK opens it, since the libraries behind ITK trust its header.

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
