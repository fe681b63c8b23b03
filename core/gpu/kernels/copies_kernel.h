#pragma once

#include "core/gpu/kernels/channel_runs.h"
#include "core/kernel.h"

namespace voxwarp::kernels {

/// Joins two arrays along their channels, or splits one, 16 bytes a thread. Over the voxels and the
/// runs of the whole.
struct JoinOrSplitRuns {
  using Run = ChannelRun<std::uint32_t>;

  Run* whole;
  Run* first;
  Run* second;
  int first_runs, second_runs;
  bool joins;

  VOXWARP_HD void operator()(const Site& at) const {
    Run* part = at.c < first_runs ? first + (at.voxel * first_runs + at.c)
                                  : second + (at.voxel * second_runs + at.c - first_runs);
    *(joins ? whole + at.element : part) = *(joins ? part : whole + at.element);
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::JoinOrSplitRuns);
}  // namespace voxwarp
