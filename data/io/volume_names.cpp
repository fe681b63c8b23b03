#include "data/io/volume_file.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "core/text.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

constexpr auto kExtensions = std::to_array<Extension>({
    {".nii", Format::nifti},         {".nii.gz", Format::nifti},   {".hdr", Format::nifti_pair},
    {".hdr.gz", Format::nifti_pair}, {".img", Format::nifti_pair}, {".img.gz", Format::nifti_pair},
    {".nrrd", Format::nrrd},         {".nhdr", Format::nrrd},      {".mha", Format::metaimage},
    {".mhd", Format::metaimage},     {".mnc", Format::minc},       {".mgz", Format::mgh},
    {".mgh", Format::mgh},           {".mgh.gz", Format::mgh},     {".dcm", Format::dicom},
    {".ima", Format::dicom},         {".h5", Format::hdf5},        {".hdf5", Format::hdf5},
    {".png", Format::png},           {".jpg", Format::jpeg},       {".jpeg", Format::jpeg},
    {".tif", Format::tiff},          {".tiff", Format::tiff},
});

}  // namespace

std::optional<Extension> extension_of(const fs::path& path) {
  const std::string name = to_lower_case(path.filename().string());
  for (const Extension& extension : kExtensions) {
    if (name.ends_with(extension.text)) return extension;
  }
  return {};
}

bool is_picture(const fs::path& path) {
  const std::optional<Extension> extension = extension_of(path);
  return extension && (extension->format == Format::png || extension->format == Format::jpeg ||
                       extension->format == Format::tiff);
}

std::optional<std::string> volume_name(const fs::path& path) {
  const std::optional<Extension> extension = extension_of(path);
  if (is_hidden(path) || !extension || extension->text.starts_with(".img") ||
      extension->format == Format::dicom || extension->format == Format::hdf5 || is_picture(path)) {
    return {};
  }
  const std::string name = path.filename().string();
  // Slicer names the segmentation of a.nrrd a.seg.nrrd.
  const bool is_slicers = to_lower_case(name).ends_with(".seg.nrrd");
  return name.substr(0, name.size() - extension->text.size() - (is_slicers ? 4 : 0));
}

bool is_dicom_file(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return false;
  const std::optional<Extension> extension = extension_of(path);
  if (extension && extension->format == Format::dicom) return true;
  constexpr int kPreambleBytes = 128;
  std::string magic(4, '\0');
  std::ifstream(path, std::ios::binary).seekg(kPreambleBytes).read(magic.data(), 4);
  return magic == "DICM";
}

bool is_dicom_folder(const fs::path& path) {
  std::error_code error;
  return std::ranges::any_of(fs::directory_iterator(path, error), [](const fs::path& file) {
    return !is_hidden(file) && !volume_name(file) &&
           to_lower_case(file.filename().string()) != "dicomdir" && is_dicom_file(file);
  });
}

bool is_hidden(const fs::path& path) { return path.filename().string().starts_with('.'); }

}  // namespace voxwarp
