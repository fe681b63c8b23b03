// Scans in memory, and their files. Every function may be called from any thread.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "voxwarp/geometry.h"

namespace voxwarp {

using LabelId = std::int64_t;

/// Of a series, whose frames are the channels.
struct Timing {
  enum class Unit { unknown, seconds, milliseconds, microseconds, hertz, ppm, radians_per_second };

  /// From one frame to the next: the repetition time.
  double step = 1;
  double start = 0;
  Unit unit = Unit::unknown;
};

/// An image, a label map, a stack of masks or a field, laid out as [k][j][i][channel].
struct Image {
  Grid grid;
  int channels = 1;
  std::vector<float> values;
  /// Empty unless this is a label map with ids beyond 2^24, which a float cannot hold. Then it has
  /// all the ids but 0 in rising order, and the value n + 1 stands for large_ids[n].
  std::vector<LabelId> large_ids;
  Timing timing;

  static Image filled(const Grid& grid, float value = 0, int channels = 1) {
    return {grid, channels, std::vector<float>(grid.extent.voxels() * channels, value)};
  }

  Extent extent() const { return grid.extent; }
  float at(int i, int j, int k, int channel = 0) const {
    return values[grid.extent.offset(i, j, k) * channels + channel];
  }
  float& at(int i, int j, int k, int channel = 0) {
    return values[grid.extent.offset(i, j, k) * channels + channel];
  }
  /// The id that a value of a label map stands for.
  LabelId id_of(float value) const {
    const auto whole = static_cast<LabelId>(value);
    return large_ids.empty() || whole == 0 ? whole : large_ids[whole - 1];
  }
  /// A copy of one channel.
  Image channel(int index) const;
};

/// Landmarks in LPS millimetres. Those of a pair match by position.
using Points = std::vector<Vec3>;

/// An image and what belongs to it, as the files hold them. The label and the mask keep their own
/// grids, which need not be the image's.
struct Scan {
  /// The image's file name, for messages.
  std::string name;
  Image image;
  std::optional<Image> label;
  /// 1 where included, 0 elsewhere.
  std::optional<Image> mask;
  Points points_lps;
};

struct Pair {
  Scan fixed;
  Scan moving;
};

/// One volume from a file or a folder of DICOM slices, with slope and intercept applied.
Image read_image(const std::filesystem::path& path);
/// An integer label map, a mask with values in [0, 1] or a 4D stack of such masks.
Image read_label(const std::filesystem::path& path);
/// A scan that has only its image.
Scan read_scan(const std::filesystem::path& image);

/// Writes .nii, .nii.gz, .nrrd or .mha as float32, atomically, and makes the missing folders.
void write_image(const std::filesystem::path& path, const Image& image);
/// The same, but whole numbers are stored in the smallest integer type that holds them.
void write_label(const std::filesystem::path& path, const Image& label);

}  // namespace voxwarp
