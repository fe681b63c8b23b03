// One reader for each family of formats. They take nothing from a header but geometry and values.
#pragma once

#include <filesystem>
#include <mutex>
#include <string>

#include "data/io/volume_file.h"
#include "data/io/volume_names.h"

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

}  // namespace voxwarp
