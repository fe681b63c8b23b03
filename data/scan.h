#pragma once

#include <optional>

#include "data/io/points_file.h"
#include "data/io/volume_file.h"

namespace voxwarp {

struct ScanFiles {
  VolumeSource image;
  std::optional<VolumeSource> label;
  std::optional<VolumeSource> mask;
  std::optional<std::filesystem::path> points;

  bool operator==(const ScanFiles&) const = default;
};

Scan read_scan(const ScanFiles& files, PointSpace point_space = PointSpace::lps);

/// For a pair that was made in memory: an InputError unless it is as sound as one from files.
void check_pair(const Pair& pair);

}  // namespace voxwarp
