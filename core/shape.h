// Sizes and the one memory layout: [sample][k][j][i][channel], channel fastest. Axis i varies
// fastest among the voxels, as it does in NIfTI and ITK, so no volume is transposed on its way in.
#pragma once

#include <string>

#include "core/host_device.h"
#include "voxwarp/extent.h"

namespace voxwarp {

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
