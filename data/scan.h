#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/io/points_file.h"
#include "data/io/volume_file.h"

namespace voxwarp::data {

struct ScanFiles {
  VolumeSource image;
  std::optional<VolumeSource> label;
  std::optional<VolumeSource> mask;
  std::optional<std::filesystem::path> points;

  bool operator==(const ScanFiles&) const = default;
};

/// An image and what belongs to it, as the files hold them. The label and the mask keep their own
/// grids, which need not be the image's.
struct Scan {
  /// The image's file name, for messages.
  std::string name;
  Volume image;
  std::optional<Volume> label;
  /// 1 where included, 0 elsewhere.
  std::optional<Volume> mask;
  std::vector<Vec3> points_lps;
};

Scan read_scan(const ScanFiles& files, PointSpace point_space = PointSpace::lps);

}  // namespace voxwarp::data
