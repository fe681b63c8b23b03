// Sizes and the one memory layout: [sample][k][j][i][channel], channel fastest. Axis i varies
// fastest among the voxels, as it does in NIfTI and ITK, so no volume is transposed on its way in.
#pragma once

#include <cstdint>
#include <string>

#include "core/host_device.h"

namespace voxwarp {

/// A count of, or an offset among, voxels or elements.
using Index = std::int64_t;

/// One whole number for each axis of a voxel grid.
struct Extent {
  int i = 1;
  int j = 1;
  int k = 1;

  VOXWARP_HD static constexpr Extent cube(int side) { return {side, side, side}; }

  VOXWARP_HD constexpr int operator[](int axis) const { return axis == 0 ? i : axis == 1 ? j : k; }
  VOXWARP_HD constexpr int& operator[](int axis) { return axis == 0 ? i : axis == 1 ? j : k; }
  VOXWARP_HD constexpr Index voxels() const { return Index{i} * j * k; }
  /// Voxels between neighbours along `axis`.
  VOXWARP_HD constexpr Index stride(int axis) const {
    return axis == 0 ? 1 : axis == 1 ? i : Index{i} * j;
  }
  VOXWARP_HD constexpr Index offset(int at_i, int at_j, int at_k) const {
    return (Index{at_k} * j + at_j) * i + at_i;
  }
  /// The grid left by a stride of two: odd sizes round up.
  constexpr Extent halved() const { return {(i + 1) / 2, (j + 1) / 2, (k + 1) / 2}; }

  bool operator==(const Extent&) const = default;
};

/// The shape of every tensor. Convolution weights use it too: `batch` counts their output
/// channels, `extent` is the window and `channels` counts their input channels.
struct Shape {
  int batch = 1;
  Extent extent;
  int channels = 1;

  static constexpr Shape vector(int length) { return {1, {}, length}; }
  static constexpr Shape per_sample(int samples, int values = 1) { return {samples, {}, values}; }

  VOXWARP_HD constexpr Index sample_elements() const { return extent.voxels() * channels; }
  VOXWARP_HD constexpr Index elements() const { return batch * sample_elements(); }
  VOXWARP_HD constexpr Index offset(int n, int i, int j, int k, int c = 0) const {
    return (n * extent.voxels() + extent.offset(i, j, k)) * channels + c;
  }
  constexpr Shape with_batch(int other) const { return {other, extent, channels}; }
  constexpr Shape with_extent(Extent other) const { return {batch, other, channels}; }
  constexpr Shape with_channels(int other) const { return {batch, extent, other}; }

  bool operator==(const Shape&) const = default;
};

/// "48x64x48"
std::string to_string(const Extent& extent);
/// "[2, 3, 48, 64, 48]": samples, channels, i, j, k.
std::string to_string(const Shape& shape);

}  // namespace voxwarp
