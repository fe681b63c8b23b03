#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/parallel/job.h"
#include "data/dataset/dataset.h"
#include "engine/optimisation/pipeline.h"
#include "engine/training/recipe.h"
#include "engine/training/run_folder.h"

namespace voxwarp {

class RunObserver;
struct Comparison;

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

/// Everything about a run that is settled, and checked, before its first step. All the replicas of
/// a process share one.
struct RunPlan {
  RecipeOptions recipe;
  Split training;
  std::optional<Split> validation;
  RunFolder folder;
  /// What it starts from, unless that is a random model.
  std::optional<Checkpoint> start;
  /// See TrainingState.
  std::string environment;
  /// Whether to log after each epoch where a step's time went.
  bool profile = false;

  /// As checkpoints and the report keep it, with no word of the weights that the run began with.
  Setting lasting_config() const;
  int steps_per_epoch() const { return training.steps_per_epoch(recipe.train.batch_size); }
};

/// Asked between steps, on every replica's thread. A number other than zero, such as a signal's,
/// makes the whole job save and stop.
using StopRequest = std::function<int()>;

struct RunOutcome {
  Position position;
  std::optional<BestEpoch> best;
  /// What the StopRequest gave, in whichever process; zero if the run finished.
  int stopped_by = 0;
};

/// How a recipe's data is opened, by each of `processes` on this machine.
OpeningOptions opening_for(const RecipeOptions& recipe, int threads, int processes = 1);
inline OpeningOptions opening_for(const RecipeOptions& recipe, const Job& job) {
  return opening_for(recipe, job.threads_per_replica() * job.local_replicas(),
                     job.processes_on_machine());
}

/// One training run.
class Trainer {
 public:
  /// Opens the devices, reads the data once and checks all that can be checked. It writes nothing.
  Trainer(RecipeOptions recipe, RunRequest request);

  /// Whether the folder holds this run, finished and with all its files.
  bool has_nothing_to_do() const { return has_nothing_to_do_; }

  /// Trains to the last epoch, or until `stop` says so.
  RunOutcome run(const StopRequest& stop, const std::vector<RunObserver*>& observers);

 private:
  std::unique_ptr<Job> job_;
  std::optional<RunPlan> plan_;
  bool has_nothing_to_do_ = false;
};

/// The weights at the end of an epoch, and one pair as the network then sees it.
struct Snapshot {
  Position position;
  NamedArrays weights;
  Pair pair;
  Registration registration;
  /// The moving image, or the predicted label if there is no transform.
  Image warped;
};

/// Follows a run: a progress bar, a report, a notebook. It is called on the thread of replica 0,
/// and so only in the process that writes. The plan outlives the calls.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  /// Whatever an earlier process recorded after `start` no longer holds.
  virtual void on_start(const RunPlan& /*plan*/, Position /*start*/) {}
  /// After each step of `epoch`, counted from 1. Its means so far may lag by some steps.
  virtual void on_step(int /*epoch*/, const Metrics& /*so_far*/) {}
  /// As often as train.update_freq asks, with the means since the last such call.
  virtual void on_interval(std::int64_t /*step*/, const Metrics& /*means*/) {}
  /// Before on_epoch(), for the epochs that get a checkpoint.
  virtual void on_snapshot(const Snapshot& /*snapshot*/) {}
  /// `rows` are the epoch's training row and any validation row. They end the run's `history`.
  virtual void on_epoch(std::span<const MetricsRow> /*rows*/,
                        const std::vector<MetricsRow>& /*history*/) {}
  /// After the last epoch, with train.compare_pairs. It is called on the thread that called run().
  virtual void on_comparison(const Comparison& /*comparison*/) {}
};

}  // namespace voxwarp
