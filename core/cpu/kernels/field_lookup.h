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

  /// The vector kernels need a whole cell inside the volume, 32-bit offsets, and coordinates that
  /// a float holds with room to spare.
  bool suits_vectors() const {
    constexpr int kLongest = 1 << 20;
    return std::min({volume.i, volume.j, volume.k}) >= 2 &&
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
};

}  // namespace voxwarp::cpu
