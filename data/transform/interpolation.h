// Values between the voxels of a grid, and loops over a grid's voxels.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "core/cpu/threads.h"
#include "voxwarp/geometry.h"

namespace voxwarp {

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
      fraction_[axis] = static_cast<float>(inside - below);
    }
  }

  /// Trilinear interpolation of the channel whose first value is at `values`.
  float interpolate(const float* values) const {
    return blend([=](Index offset) { return values[offset]; }).value;
  }

  /// The same for three channels.
  Vec3 interpolate_vector(const float* values) const { return vector_with_slopes(values).first; }

  /// Also gives the derivative along each axis, inside the cell.
  std::pair<Vec3, Matrix3> vector_with_slopes(const float* values) const {
    using Lanes = float __attribute__((vector_size(4 * sizeof(float))));
    const auto [value, slopes] = blend([=](Index offset) {
      return Lanes{values[offset], values[offset + 1], values[offset + 2], 0};
    });
    const auto vec3 = [](Lanes lanes) { return Vec3{lanes[0], lanes[1], lanes[2]}; };
    return {vec3(value), {{vec3(slopes[0]), vec3(slopes[1]), vec3(slopes[2])}}};
  }

 private:
  template <class Value>
  struct Blend {
    Value value;
    Value slopes[3];
  };

  // Slopes that the caller does not use cost nothing, once this is inlined.
  template <class Read, class Value = std::invoke_result_t<Read, Index>>
  Blend<Value> blend(const Read& read) const {
    const auto join = [&](const Blend<Value>& low, const Blend<Value>& high, int axis) {
      const auto mix = [&](Value a, Value b) { return a + fraction_[axis] * (b - a); };
      Blend<Value> joined{mix(low.value, high.value), {}};
      for (int n = 0; n < axis; ++n) joined.slopes[n] = mix(low.slopes[n], high.slopes[n]);
      joined.slopes[axis] = high.value - low.value;
      return joined;
    };
    const auto along_i = [&](Index at) {
      return join({read(at), {}}, {read(at + step_[0]), {}}, 0);
    };
    const auto along_j = [&](Index at) { return join(along_i(at), along_i(at + step_[1]), 1); };
    return join(along_j(first_), along_j(first_ + step_[2]), 2);
  }

  Index first_ = 0;
  std::array<Index, 3> step_{};
  std::array<float, 3> fraction_{};
};

/// The offset of the voxel nearest to a point that the grid contains. Halves round up, as in ITK.
inline Index nearest_offset(Extent extent, const Vec3& voxel) {
  const auto index = [&](int axis) {
    return std::min(static_cast<int>(voxel[axis] * 2 + 1) / 2, extent[axis] - 1);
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

}  // namespace voxwarp
