#pragma once

#include <algorithm>
#include <limits>

#include "core/cpu/workers.h"
#include "core/ops/trilinear.h"

namespace voxwarp::cpu {

/// A batch of fields on `grid` that look into volumes of the extent `volume`.
struct FieldLookup {
  const float* field;
  Extent grid;
  Extent volume;
  Outside outside;

  /// The vector kernels need two voxels along i, 32-bit offsets, and coordinates that
  /// a float holds with room to spare.
  bool suits_vectors() const {
    constexpr int kLongest = 1 << 20;
    return volume.i >= 2 &&
           std::max({volume.i, volume.j, volume.k, grid.i, grid.j, grid.k}) <= kLongest &&
           volume.voxels() <= std::numeric_limits<std::int32_t>::max();
  }

  /// Shares the planes of `samples` fields among the threads, unless the shapes do not suit.
  template <class Body>
  bool for_planes(int samples, const Body& body) const {
    if (!suits_vectors()) return false;
    parallel_for(Index{samples} * grid.k, kFloatsPerThread / (8 * grid.stride(2)), body);
    return true;
  }

  /// The same for strips of their planes, so that a single slice is shared too.
  template <class Body>
  bool for_strips(int samples, const Body& body) const {
    if (!suits_vectors()) return false;
    parallel_for(Index{samples} * grid.k * strips(),
                 kFloatsPerThread / (8 * std::min(grid.stride(2), kStripVoxels)), body);
    return true;
  }

  static constexpr Index kStripVoxels = 1 << 14;
  /// In each plane.
  Index strips() const { return (grid.stride(2) + kStripVoxels - 1) / kStripVoxels; }
};

}  // namespace voxwarp::cpu
