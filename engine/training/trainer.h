#pragma once

#include <memory>

#include "core/parallel/job.h"
#include "engine/checkpoint/checkpoint_search.h"
#include "engine/training/epochs.h"

namespace voxwarp {

/// The checkpoint that a run begins with.
struct Start {
  FoundCheckpoint checkpoint;
  /// Rather than taking only its weights.
  bool continues = true;
};

/// An InputError if `folder` holds a run, unless `start` is that run's own newest checkpoint: any
/// other would overwrite results.
void refuse_to_overwrite(const std::optional<Start>& start, const RunFolder& folder);

struct RunRequest {
  /// The caller locks it, before looking in it for a checkpoint.
  RunFolder folder;
  /// Without one, the weights start at random.
  std::optional<Start> start;
  JobRequest devices;
  /// Names this build in the checkpoints.
  std::string build;
  /// See RunPlan.
  bool profile = false;
};

/// One training run.
class Trainer {
 public:
  /// Opens the devices, reads the data once and checks all that can be checked. It writes nothing.
  Trainer(Recipe recipe, RunRequest request);

  /// Trains to the last epoch, or until `stop` says so.
  RunOutcome run(const StopRequest& stop, const std::vector<TrainingObserver*>& observers);

 private:
  std::unique_ptr<Job> job_;
  std::optional<RunPlan> plan_;
};

}  // namespace voxwarp
