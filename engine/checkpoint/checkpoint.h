// The checkpoint file; docs/checkpoints.md describes the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "core/config/setting.h"
#include "core/named_arrays.h"
#include "core/optim/optimizer.h"
#include "engine/metrics/metric_sums.h"

namespace voxwarp {

constexpr int kCheckpointFormat = 1;

/// How far a run has come. Randomness is counter-based, so this also fixes what it sees next.
struct Position {
  /// Finished, and validated.
  int epochs = 0;
  /// Of the epoch after those.
  int steps_into_epoch = 0;
  /// Since the start of the run.
  std::int64_t steps = 0;

  bool operator==(const Position&) const = default;
  bool is_past(const Position& other) const {
    return epochs != other.epochs ? epochs > other.epochs
                                  : steps_into_epoch > other.steps_into_epoch;
  }
};

/// The epoch with the best validation figure so far.
struct BestEpoch {
  std::string figure;
  double value = 0;
  int epoch = 0;
};

/// What continuing a run needs besides the model.
struct TrainingState {
  Position position;
  /// By the moment's name. Empty if the checkpoint is DeepReg's.
  std::map<std::string, NamedArrays> moments;
  OptimizerCounters counters;
  /// Of the unfinished epoch.
  MetricSums metrics;
  std::optional<BestEpoch> best;
  /// The build and the devices, on which the exact bits depend.
  std::string environment;
};

struct Checkpoint {
  /// Resolved. Its `dataset` section holds all that preprocessing a new pair needs.
  Setting config;
  NamedArrays model;
  TrainingState training;
};

/// Atomic. The bytes depend on the content alone.
void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);

/// Reads one of our own files. Every failure is an InputError.
Checkpoint read_checkpoint(const std::filesystem::path& path);

}  // namespace voxwarp
