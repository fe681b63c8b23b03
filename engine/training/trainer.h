#pragma once

#include "engine/training/run_plan.h"

namespace voxwarp {

class Job;

struct RunOutcome {
  Position position;
  std::optional<BestEpoch> best;
  /// The signal that stopped the run after it had saved; zero if it finished.
  int signal = 0;
};

/// Trains on every replica of `job`, to the last epoch or to a stop signal. The plan's folder must
/// exist, and be locked by the process that writes.
RunOutcome train(const RunPlan& plan, Job& job);

}  // namespace voxwarp
