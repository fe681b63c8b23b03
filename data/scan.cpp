#include "data/scan.h"

#include <algorithm>

#include "core/error.h"
#include "data/io/formats/formats.h"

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

void check_part(const Image& image, std::string_view side, std::string_view part) {
  const std::string name = fmt::format("the {} {}", side, part);
  check_image(image, name);
  if (const Index count = count_not_finite(image); count > 0) {
    throw InputError("{} has {} values that are NaN or infinite", name, count);
  }
}

}  // namespace

void check_pair(const Pair& pair) {
  const auto& [fixed, moving] = pair;
  for (const auto& [scan, side] : {std::pair{&fixed, "fixed"}, {&moving, "moving"}}) {
    check_part(scan->image, side, "image");
    if (scan->label) check_part(*scan->label, side, "label");
    if (scan->mask) check_part(*scan->mask, side, "mask");
    if (scan->mask && (scan->mask->channels > 1 || !is_label_map(*scan->mask) ||
                       label_ids(*scan->mask) != std::vector{1})) {
      throw InputError("the {} mask is not one channel of 1 where included and 0 elsewhere", side);
    }
  }
  const auto match = [](std::size_t in_fixed, std::size_t in_moving, std::string_view what) {
    if (in_fixed == in_moving) return;
    throw InputError(
        "the fixed scan has {} {} and the moving scan {}\n  a pair needs as many in each", in_fixed,
        what, in_moving);
  };
  match(fixed.image.channels, moving.image.channels, "channels");
  if (fixed.label && moving.label)
    match(fixed.label->channels, moving.label->channels, "masks in its label");
  if (!fixed.points_lps.empty()) match(fixed.points_lps.size(), moving.points_lps.size(), "points");
}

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
  check_image(image, "the image to write");
  write_volume(path, image);
}

void write_label(const std::filesystem::path& path, const Image& label) {
  check_image(label, "the label to write");
  write_volume(path, label, VolumeKind::label);
}

}  // namespace voxwarp
