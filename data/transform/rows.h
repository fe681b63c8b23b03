#pragma once

#include "core/cpu/threads.h"

namespace voxwarp {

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

}  // namespace voxwarp
