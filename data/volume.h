#pragma once

#include <vector>

#include "data/geometry/grid.h"

namespace voxwarp::data {

/// An image, a label map, a stack of masks or a field, laid out as one sample of a tensor:
/// [k][j][i][channel]. Label ids are whole numbers, which a float holds exactly up to 2^24.
struct Volume {
  Grid grid;
  int channels = 1;
  std::vector<float> values;

  static Volume filled(const Grid& grid, float value = 0, int channels = 1) {
    return {grid, channels, std::vector<float>(grid.extent.voxels() * channels, value)};
  }

  Extent extent() const { return grid.extent; }
  float at(int i, int j, int k, int channel = 0) const {
    return values[grid.extent.offset(i, j, k) * channels + channel];
  }
  float& at(int i, int j, int k, int channel = 0) {
    return values[grid.extent.offset(i, j, k) * channels + channel];
  }
  /// A copy of one channel.
  Volume channel(int index) const;
};

struct ValueRange {
  float low = 0;
  float high = 1;
};

ValueRange value_range(const Volume& volume);

/// Whether every value is a whole number that a label map may hold.
bool has_whole_values(const Volume& volume);

/// Whether this is one channel of whole numbers, rather than a soft mask or a stack of masks.
bool is_label_map(const Volume& label);

/// The distinct values of a label map other than 0, in rising order.
std::vector<int> label_ids(const Volume& label_map);

}  // namespace voxwarp::data
