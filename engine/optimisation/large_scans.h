// How a pair is registered in the memory of its scans and a working set that does not grow with
// them, and how much that is.
#pragma once

#include <optional>

#include "voxwarp/registration.h"

namespace voxwarp {

/// Unless the user chooses a spacing, the deformable stage has no more voxels than this.
constexpr double kMostWorkingVoxels = 8e6;
/// The same for a huge scan, whose own voxels take memory too, and could not be kept anyway.
constexpr double kReducedVoxels = 4e6;

inline bool is_huge(const Grid& grid) {
  return static_cast<double>(grid.extent.voxels()) > 4 * kMostWorkingVoxels;
}

/// The means of blocks of its voxels. They are no coarser than kReducedVoxels would be on either
/// scan, so a small region on `other` still meets all the detail that it has itself.
std::optional<Scan> reduced_if_huge(const Scan& scan, const Scan& other);

/// An InputError with the figures, if the host cannot hold the pair and the work of these stages.
void require_memory_for(const Pair& pair, const std::vector<Stage>& stages, const Device& device);
/// The same for making and scoring the dense field on the fixed scan's grid.
void require_memory_for_results(const Pair& pair);

}  // namespace voxwarp
