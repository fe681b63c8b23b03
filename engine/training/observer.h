#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/prediction/registration.h"
#include "engine/training/metrics_file.h"
#include "engine/training/trainer.h"

namespace voxwarp {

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
class TrainingObserver {
 public:
  virtual ~TrainingObserver() = default;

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
};

}  // namespace voxwarp
