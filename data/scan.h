#pragma once

#include <memory>
#include <optional>

#include "data/io/points_file.h"
#include "data/io/volume_file.h"

namespace voxwarp {

struct ScanFiles {
  VolumeSource image;
  std::optional<VolumeSource> label;
  std::optional<VolumeSource> mask;
  std::optional<std::filesystem::path> points;
  /// The channels after the image's first. Each is placed by its own header.
  std::vector<VolumeSource> more_channels;
  /// The scan itself, if it has no files. The other members then only name its parts.
  std::shared_ptr<const Scan> in_memory;

  bool operator==(const ScanFiles&) const = default;
};

/// An InputError unless its parts are as a reader would give them.
ScanFiles held_in_memory(Scan scan);

/// Every file that it names.
std::vector<VolumeSource> sources_of(const ScanFiles& files);

/// 1 where the file is not zero. It must lie where the scan does.
Image read_mask(const VolumeSource& source, const Scan& scan);

struct NamedImage {
  /// For messages.
  std::string name;
  Image image;
};

/// A scan from parts that have been read, each placed by its own grid. The mask is as in a file.
Scan assemble_scan(std::vector<NamedImage> channels, std::optional<NamedImage> label,
                   std::optional<NamedImage> mask);

Scan read_scan(const ScanFiles& files, PointSpace point_space = PointSpace::lps);

/// For a pair that was made in memory: an InputError unless it is as sound as one from files.
void check_pair(const Pair& pair);

}  // namespace voxwarp
