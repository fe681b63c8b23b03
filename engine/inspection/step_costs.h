// Whole training steps on made-up pairs, to measure what a recipe costs.
#pragma once

#include <string_view>
#include <vector>

#include "core/gpu/counting_device.h"
#include "core/memory_pool.h"
#include "core/profile.h"
#include "data/dataset/dataset.h"
#include "data/dataset/summary.h"
#include "engine/training/recipe.h"

namespace voxwarp {

class Job;

struct StepCosts {
  /// Of each step on replica 0, from its feed to the end of the device's work.
  std::vector<double> seconds;
  MemoryUse memory;
  Index parameters = 0;
  /// Of the steps that were profiled.
  OpTimes profile;
};

/// The images are noise. Each class of the label is a solid box that fills about a tenth of the
/// grid, or an equal share of half of it if there are more than five. The last `profiled_steps`
/// are timed by op as well.
StepCosts run_synthetic_steps(const RecipeOptions& recipe, Job& job, int steps,
                              int profiled_steps = 0);

struct StepEstimate {
  gpu::WorkByOp work;
  Precision precision;
  /// Of the tensors, without cuDNN's workspace.
  std::size_t peak_bytes;
};

/// What one H100 would be given for a step of the whole batch, without its feed. It needs no GPU.
StepEstimate estimate_step(const RecipeOptions& recipe);

/// The mean time of a step on pairs of `split`, which are loaded as in a run, over about `seconds`.
double time_real_steps(const RecipeOptions& recipe, const Split& split, Job& job, double seconds);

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
/// memory is extrapolated from two smaller ones. `summary` must have no problems.
MemoryEstimate estimate_memory(const RecipeOptions& recipe, Job& job, const DatasetSummary& summary,
                               const DatasetOptions& options);

/// Throws OutOfMemory if a step on a large grid would need more than the process may use. Without
/// this the system would kill it with no message; a GPU, which refuses an allocation, needs no
/// help.
void expect_step_to_fit(const RecipeOptions& recipe, Job& job);

/// A size in /proc/self/status: "VmRSS:" is this process's resident memory, and "VmHWM:" its peak.
double process_bytes(std::string_view key);

}  // namespace voxwarp
