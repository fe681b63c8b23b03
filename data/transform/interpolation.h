// Values between the voxels of a grid, and loops over a grid's voxels.
#pragma once

#include <algorithm>
#include <array>

#include "core/cpu/threads.h"
#include "data/geometry/affine.h"

namespace voxwarp::data {

/// The eight voxels around a point. Beyond the outermost centres, the border's values go on.
class Cell {
 public:
  Cell(Extent extent, int channels, const Vec3& voxel) {
    for (int axis = 0; axis < 3; ++axis) {
      const int last = extent[axis] - 1;
      const double inside = std::min(std::max(0.0, voxel[axis]), static_cast<double>(last));
      const int below = static_cast<int>(inside);
      const Index stride = extent.stride(axis) * channels;
      first_ += below * stride;
      step_[axis] = below < last ? stride : 0;
      fraction_[axis] = inside - below;
    }
  }

  /// Trilinear interpolation of the channel whose first value is at `values`.
  double interpolate(const float* values) const {
    const auto along_i = [&](const float* at) { return mix(at[0], at[step_[0]], 0); };
    const auto along_j = [&](const float* at) {
      return mix(along_i(at), along_i(at + step_[1]), 1);
    };
    return mix(along_j(values + first_), along_j(values + first_ + step_[2]), 2);
  }

  Vec3 interpolate_vector(const float* values) const {
    return {interpolate(values), interpolate(values + 1), interpolate(values + 2)};
  }

  /// The derivative of interpolate_vector along `axis`, inside the cell.
  Vec3 vector_slope(const float* values, int axis) const {
    Cell face = *this;
    face.step_[axis] = 0;
    return face.interpolate_vector(values + step_[axis]) - face.interpolate_vector(values);
  }

 private:
  double mix(double low, double high, int axis) const {
    return low + fraction_[axis] * (high - low);
  }

  Index first_ = 0;
  std::array<Index, 3> step_{};
  Vec3 fraction_;
};

/// The offset of the voxel nearest to a point that the grid contains. Halves round up, as in ITK.
inline Index nearest_offset(Extent extent, const Vec3& voxel) {
  const auto index = [&](int axis) {
    return std::min(static_cast<int>(std::floor(voxel[axis] + 0.5)), extent[axis] - 1);
  };
  return extent.offset(index(0), index(1), index(2));
}

/// Of three channels.
inline Vec3 vector_at(const float* values, Index voxel) {
  return {values[3 * voxel], values[3 * voxel + 1], values[3 * voxel + 2]};
}

inline void set_vector(float* values, Index voxel, const Vec3& vector) {
  for (int axis = 0; axis < 3; ++axis) values[3 * voxel + axis] = static_cast<float>(vector[axis]);
}

/// Calls `body(j, k)` for every row of voxels, on the calling thread's parallel_for.
template <class Body>
void for_each_row(Extent extent, const Body& body) {
  constexpr Index kVoxelsPerThread = 8192;
  cpu::parallel_for(Index{extent.j} * extent.k, kVoxelsPerThread / extent.i,
                    [&](Index begin, Index end) {
                      for (Index row = begin; row < end; ++row) {
                        body(static_cast<int>(row % extent.j), static_cast<int>(row / extent.j));
                      }
                    });
}

/// Calls `body(voxel, offset)` for every voxel, likewise.
template <class Body>
void for_each_voxel(Extent extent, const Body& body) {
  for_each_row(extent, [&](int j, int k) {
    const Index first = extent.offset(0, j, k);
    for (int i = 0; i < extent.i; ++i) body(Vec3::of(i, j, k), first + i);
  });
}

}  // namespace voxwarp::data
