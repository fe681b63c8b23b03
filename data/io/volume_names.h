// Telling volumes from the other files in a folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace voxwarp {

enum class Format { nifti, nifti_pair, nrrd, metaimage, minc, mgh, dicom, hdf5 };

struct Extension {
  /// In lower case, such as ".nii.gz".
  std::string_view text;
  Format format;
};

/// The known extension that the name ends with, in any letter case.
std::optional<Extension> extension_of(const std::filesystem::path& path);

/// The file's name without its extension, if the name is that of one whole volume. Hidden files,
/// the data beside a header (.img, .raw), DICOM slices and HDF5 files are not. Opens nothing.
std::optional<std::string> volume_name(const std::filesystem::path& path);

/// Whether the file is named .dcm or .ima, or starts as a DICOM file does.
bool is_dicom_file(const std::filesystem::path& path);

/// Whether this is a folder that itself holds DICOM slices, and so counts as one volume.
bool is_dicom_folder(const std::filesystem::path& path);

/// Whether the name starts with a dot.
bool is_hidden(const std::filesystem::path& path);

}  // namespace voxwarp
