#pragma once

#include <string_view>

#include "data/dataset/survey.h"
#include "engine/training/recipe.h"

namespace voxwarp {

class Job;

/// The peak memory of one training process, in bytes.
struct MemoryEstimate {
  /// Tensors and workspace on each replica's device.
  double step = 0;
  /// The parts of host memory: `step` for each replica on the CPU, the cache, the pairs on their
  /// way to a device, and the program with its libraries.
  double host_steps = 0;
  double cache = 0;
  double loading = 0;
  double program = 0;

  double host() const { return host_steps + cache + loading + program; }
};

/// Runs a step of the model on made-up pairs. A large grid is not run, as it might not fit: its
/// memory is extrapolated from two smaller ones. `survey` must have no problems.
MemoryEstimate estimate_memory(const Recipe& recipe, Job& job, const Survey& survey,
                               const DatasetOptions& options);

/// Throws OutOfMemory if a step on a large grid would need more than the process may use. Without
/// this the system would kill it with no message; a GPU, which refuses an allocation, needs no
/// help.
void expect_step_to_fit(const Recipe& recipe, Job& job);

/// A size in /proc/self/status: "VmRSS:" is this process's resident memory, and "VmHWM:" its peak.
double process_bytes(std::string_view key);

}  // namespace voxwarp
