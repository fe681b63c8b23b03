#pragma once

#include <cstdint>

namespace voxwarp {

/// A count of, or an offset among, voxels or elements.
using Index = std::int64_t;

/// One whole number for each axis of a voxel grid.
struct Extent {
  int i = 1;
  int j = 1;
  int k = 1;

  static constexpr Extent cube(int side) { return {side, side, side}; }

  constexpr int operator[](int axis) const { return axis == 0 ? i : axis == 1 ? j : k; }
  constexpr int& operator[](int axis) { return axis == 0 ? i : axis == 1 ? j : k; }
  constexpr Index voxels() const { return Index{i} * j * k; }
  /// Voxels between neighbours along `axis`.
  constexpr Index stride(int axis) const { return axis == 0 ? 1 : axis == 1 ? i : Index{i} * j; }
  constexpr Index offset(int at_i, int at_j, int at_k) const {
    return (Index{at_k} * j + at_j) * i + at_i;
  }
  /// The grid left by a stride of two: odd sizes round up.
  constexpr Extent halved() const { return {(i + 1) / 2, (j + 1) / 2, (k + 1) / 2}; }

  bool operator==(const Extent&) const = default;
};

}  // namespace voxwarp
