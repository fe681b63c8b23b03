// Whole training steps on made-up pairs, to measure what a recipe costs.
#pragma once

#include <cstddef>
#include <vector>

#include "core/memory_pool.h"
#include "core/profile.h"
#include "engine/training/recipe.h"

namespace voxwarp {

class Job;

struct StepCosts {
  /// Of each step on replica 0, to the end of the device's work. Other processes get none.
  std::vector<double> seconds;
  MemoryUse memory;
  Index parameters = 0;
  /// Of the steps that were profiled.
  OpTimes profile;
};

/// The images are noise. Each class of the label is a solid box that fills about a tenth of the
/// grid, or an equal share of half of it if there are more than five. The last `profiled_steps`
/// are timed by op as well.
StepCosts run_synthetic_steps(const Recipe& recipe, Job& job, int steps, int profiled_steps = 0);

}  // namespace voxwarp
