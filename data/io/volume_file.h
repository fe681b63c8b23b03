// Telling volumes from the other files in a folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/volume.h"

namespace voxwarp {

enum class Format { nifti, nifti_pair, nrrd, metaimage, minc, mgh, dicom, hdf5, png, jpeg, tiff };

struct Extension {
  /// In lower case, such as ".nii.gz".
  std::string_view text;
  Format format;
};

/// The known extension that the name ends with, in any letter case.
std::optional<Extension> extension_of(const std::filesystem::path& path);

/// Whether it is named as a PNG, JPEG or TIFF file.
bool is_picture(const std::filesystem::path& path);

/// The file's name without its extension, if the name is that of one whole volume. Hidden files,
/// the data beside a header (.img, .raw), DICOM slices, HDF5 files and pictures, which beside
/// volumes are previews, are not. Opens nothing.
std::optional<std::string> volume_name(const std::filesystem::path& path);

/// Whether the file is named .dcm or .ima, or starts as a DICOM file does.
bool is_dicom_file(const std::filesystem::path& path);

/// Whether this is a folder that itself holds DICOM slices, and so counts as one volume.
bool is_dicom_folder(const std::filesystem::path& path);

/// Whether the name starts with a dot.
bool is_hidden(const std::filesystem::path& path);

// Reading and writing volumes. Every function may be called from any thread.

/// A file, a folder of DICOM slices, or one dataset of an HDF5 file.
struct VolumeSource {
  std::filesystem::path path;
  std::string h5_dataset;

  VolumeSource() = default;
  VolumeSource(std::filesystem::path file, std::string dataset = {})
      : path(std::move(file)), h5_dataset(std::move(dataset)) {}
  bool operator==(const VolumeSource&) const = default;
};

/// "scans/a.nii.gz" or "images.h5:case01"
std::string to_string(const VolumeSource& source);

/// Reads any supported format as floats, with slope and intercept applied. The axes after the third
/// become channels, and so do a picture's colours. Voxels that are not finite are replaced, with a
/// warning.
Image read_volume(const VolumeSource& source);

/// As read_volume, but a picture's colours become grey, and any other channels are refused.
Image read_image(const VolumeSource& source);

/// An integer label map, a mask with values in [0, 1] or a 4D stack of such masks.
Image read_label(const VolumeSource& source);
/// `label` as one of those, with rounding errors taken out, or else an InputError about `name`.
Image checked_label(Image label, const std::string& name);

/// As read_volume, but whole numbers stay exact however large, unless it has fractions or
/// more of those than a label map may.
Image read_volume_with_ids(const VolumeSource& source);

enum class VolumeKind {
  /// Stored as float32, with channels along the fourth axis as in DeepReg's fields.
  image,
  /// The same, but whole numbers are stored in the smallest integer type that holds them.
  label,
  /// An ITK vector image: in NIfTI, dimensions X, Y, Z, 1, 3 and intent 1007.
  vectors,
  /// These only as NIfTI, with the intents that mark them.
  symmetric_matrices,
  fsl_field,
  niftyreg_displacements,
};

/// An InputError unless write_volume knows the name's extension.
void check_volume_output_name(const std::filesystem::path& path);

/// Writes .nii, .nii.gz, .nrrd or .mha, or a slice as a picture, atomically, and makes the missing
/// folders. The header holds the geometry and nothing else.
void write_volume(const std::filesystem::path& path, const Image& volume,
                  VolumeKind kind = VolumeKind::image);

/// Stops the libraries behind ITK from printing, which can be whole headers with patients' names.
/// It silences std::cout and std::cerr for the process, so only a program's own start may call it.
void silence_libraries();

/// The names of the datasets at the top of an HDF5 file, sorted.
std::vector<std::string> list_h5_datasets(const std::filesystem::path& path);

}  // namespace voxwarp
