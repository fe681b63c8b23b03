#include "data/scan.h"

#include <algorithm>
#include <span>

#include "core/error.h"
#include "data/io/formats/formats.h"
#include "voxwarp/transform.h"

namespace voxwarp {
namespace {

/// Throws if a part is not in its image's world, as when a tool dropped its header.
void expect_overlap(const NamedImage& part, const Scan& scan) {
  const Grid& grid = part.image.grid;
  const auto holds_middle_of = [](const Grid& outer, const Grid& inner) {
    return outer.contains_voxel(outer.lps_to_voxel()(inner.centre_lps()));
  };
  const Grid& image = scan.image.grid;
  if (holds_middle_of(image, grid) || holds_middle_of(grid, image)) return;
  throw InputError(
      "{} lies {:.0f} mm away from its image {}\n  check that they belong together, and copy the "
      "image's header to it",
      part.name, length(grid.centre_lps() - image.centre_lps()), scan.name);
}

/// On the grid of the first. Beyond its own, a channel has its lowest value.
Image with_channels(const Scan& scan, std::span<NamedImage> more) {
  Image all = Image::filled(scan.image.grid, 0, 1 + static_cast<int>(more.size()));
  for (int c = 0; c < all.channels; ++c) {
    if (c > 0) expect_overlap(more[c - 1], scan);
    Image own = c == 0 ? Image(scan.image) : std::move(more[c - 1].image);
    if (!same_grid(own.grid, all.grid))
      own = resample(own, {}, all.grid, {.fill = value_range(own).low});
    for (std::size_t n = 0; n < own.values.size(); ++n)
      all.values[n * all.channels + c] = own.values[n];
  }
  return all;
}

Image as_mask(NamedImage mask, const Scan& scan) {
  std::vector<float>& values = mask.image.values;
  for (float& value : values) value = value != 0 ? 1.0F : 0.0F;
  if (std::ranges::find(values, 1.0F) == values.end())
    throw InputError(
        "the mask {} is zero everywhere\n  a mask is nonzero where voxels are included", mask.name);
  expect_overlap(mask, scan);
  return std::move(mask.image);
}

NamedImage named_image(const VolumeSource& source) {
  return {to_string(source), read_image(source)};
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
                       label_ids(*scan->mask) != std::vector<LabelId>{1})) {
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

ScanFiles held_in_memory(Scan scan) {
  const std::string name = scan.name;
  check_part(scan.image, "image of", name);
  ScanFiles files{.image = {name}};
  if (scan.label) {
    check_part(*scan.label, "label of", name);
    NamedImage label{"the label of " + name,
                     checked_label(std::move(*scan.label), "the label of " + name)};
    expect_overlap(label, scan);
    files.label = VolumeSource(label.name);
    scan.label = std::move(label.image);
  }
  if (scan.mask) {
    check_part(*scan.mask, "mask of", name);
    if (scan.mask->channels > 1) throw InputError("the mask of {} has several channels", name);
    files.mask = VolumeSource("the mask of " + name);
    scan.mask = as_mask({"of " + name, std::move(*scan.mask)}, scan);
  }
  if (!scan.points_lps.empty()) files.points = "the points of " + name;
  files.in_memory = std::make_shared<const Scan>(std::move(scan));
  return files;
}

Image read_mask(const VolumeSource& source, const Scan& scan) {
  return as_mask(named_image(source), scan);
}

std::vector<VolumeSource> sources_of(const ScanFiles& files) {
  std::vector<VolumeSource> sources{files.image};
  for (const auto& source : {files.label, files.mask, std::optional<VolumeSource>(files.points)}) {
    if (source) sources.push_back(*source);
  }
  sources.insert(sources.end(), files.more_channels.begin(), files.more_channels.end());
  return sources;
}

Scan assemble_scan(std::vector<NamedImage> channels, std::optional<NamedImage> label,
                   std::optional<NamedImage> mask) {
  Scan scan{.name = channels.at(0).name, .image = std::move(channels[0].image)};
  if (channels.size() > 1) scan.image = with_channels(scan, std::span(channels).subspan(1));
  if (label) {
    expect_overlap(*label, scan);
    scan.label = std::move(label->image);
  }
  if (mask) scan.mask = as_mask(std::move(*mask), scan);
  return scan;
}

Scan read_scan(const ScanFiles& files, PointSpace point_space) {
  if (files.in_memory) return *files.in_memory;
  std::vector<NamedImage> channels;
  channels.push_back(named_image(files.image));
  for (const VolumeSource& source : files.more_channels) channels.push_back(named_image(source));
  std::optional<NamedImage> label;
  if (files.label) label = {to_string(*files.label), read_label(*files.label)};
  Scan scan = assemble_scan(std::move(channels), std::move(label),
                            files.mask ? std::optional(named_image(*files.mask)) : std::nullopt);
  if (files.points)
    scan.points_lps = read_points(*files.points, point_space, scan.image.grid).points_lps;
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
