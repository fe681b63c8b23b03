#include "data/io/formats/formats.h"

#include <algorithm>

#include "core/error.h"
#include "data/io/input_file.h"

namespace voxwarp {
namespace {

StoredVolume read_by_format(const VolumeSource& source, LargeIds* ids) {
  const std::filesystem::path& path = source.path;
  std::error_code error;
  if (!source.h5_dataset.empty()) return read_hdf5(source, ids);
  if (std::filesystem::is_directory(path, error)) return read_dicom(path);
  check_readable(path);
  if (const std::optional<Extension> extension = extension_of(path)) {
    switch (extension->format) {
      case Format::nifti:
      case Format::nifti_pair:
        return read_nifti(path, ids);
      case Format::nrrd:
      case Format::metaimage:
      case Format::minc:
        return read_with_itk(path, extension->format, ids);
      case Format::mgh:
        return read_mgh(path, ids);
      case Format::hdf5:
        return read_hdf5(source, ids);
      case Format::png:
      case Format::jpeg:
      case Format::tiff:
        return read_picture(path, ids);
      case Format::dicom:
        break;
    }
  }
  if (is_dicom_file(path)) return read_dicom(path);
  throw InputError(
      "{} is not a volume in a format that voxwarp reads\n"
      "  those are .nii, .nii.gz, .hdr, .nrrd, .nhdr, .mha, .mhd, .mnc, .mgz, .h5, .png, .jpg, "
      ".tif and DICOM folders",
      path.string());
}

}  // namespace

StoredVolume read_stored_volume(const VolumeSource& source, LargeIds* ids) {
  StoredVolume stored;
  try {
    stored = read_by_format(source, ids);
  } catch (const std::bad_alloc&) {
    throw RunError("there is not enough memory to read {}", to_string(source));
  }
  if (!is_usable(stored.volume.grid.voxel_to_lps)) {
    throw InputError(
        "{} has no usable geometry: its voxel sizes or directions are zero, parallel or not "
        "finite\n  correct its header",
        to_string(source));
  }
  // ITK's two-dimensional world has no room for a tilted slice.
  Grid& grid = stored.volume.grid;
  const auto& [i, j, k] = grid.voxel_to_lps.linear.columns;
  if (std::abs(i.z) + std::abs(j.z) > 1e-6 * length(i)) grid.file_axes = 3;
  return stored;
}

Index count_not_finite(const Image& volume) {
  return std::ranges::count_if(volume.values, [](float value) { return !std::isfinite(value); });
}

bool is_usable(const Affine& voxel_to_world) {
  constexpr double kFlattest = 1e-4;
  const auto& [i, j, k] = voxel_to_world.linear.columns;
  const double volume = std::abs(voxel_to_world.linear.determinant());
  return std::isnormal(volume) && volume > kFlattest * length(i) * length(j) * length(k) &&
         std::isfinite(length(voxel_to_world.offset));
}

void refuse_colour(const std::filesystem::path& path) {
  throw InputError("{} is a colour image\n  convert it to grey, or use the original scan",
                   path.string());
}

}  // namespace voxwarp
