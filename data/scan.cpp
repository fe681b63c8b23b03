#include "data/scan.h"

#include <algorithm>

#include "core/error.h"

namespace voxwarp {
namespace {

Image read_mask(const VolumeSource& source) {
  Image mask = read_image(source);
  for (float& value : mask.values) value = value != 0 ? 1.0F : 0.0F;
  if (std::ranges::find(mask.values, 1.0F) == mask.values.end()) {
    throw InputError(
        "the mask {} is zero everywhere\n  a mask is nonzero where voxels are included",
        to_string(source));
  }
  return mask;
}

}  // namespace

Scan read_scan(const ScanFiles& files, PointSpace point_space) {
  Scan scan{.name = to_string(files.image), .image = read_image(files.image)};
  if (files.label) scan.label = read_label(*files.label);
  if (files.mask) scan.mask = read_mask(*files.mask);
  if (files.points) scan.points_lps = read_points(*files.points, point_space, scan.image.grid);
  return scan;
}

Image read_image(const std::filesystem::path& path) { return read_image(VolumeSource(path)); }

Image read_label(const std::filesystem::path& path) { return read_label(VolumeSource(path)); }

Scan read_scan(const std::filesystem::path& image) { return read_scan(ScanFiles{image}); }

void write_image(const std::filesystem::path& path, const Image& image) {
  write_volume(path, image);
}

void write_label(const std::filesystem::path& path, const Image& label) {
  write_volume(path, label, VolumeKind::label);
}

}  // namespace voxwarp
