// The loop of a run: steps, validation and checkpoints.
#pragma once

#include <functional>

#include "engine/training/observer.h"

namespace voxwarp {

class Job;

/// Asked between steps, on every replica's thread. A number other than zero, such as a signal's,
/// makes the whole job save and stop.
using StopRequest = std::function<int()>;

struct RunOutcome {
  Position position;
  std::optional<BestEpoch> best;
  /// What the StopRequest gave, in whichever process; zero if the run finished.
  int stopped_by = 0;
};

/// Trains on every replica of `job`. The plan's folder must exist, and be locked by the process
/// that writes.
RunOutcome run_epochs(const RunPlan& plan, Job& job, const StopRequest& stop,
                      const std::vector<TrainingObserver*>& observers);

}  // namespace voxwarp
