// The checkpoint file; docs/checkpoints.md describes the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/config/setting.h"
#include "core/host_array.h"
#include "core/optim/optimizer.h"
#include "engine/checkpoint/calibration.h"
#include "engine/metrics/batch_metrics.h"
#include "voxwarp/image.h"

namespace voxwarp {

/// The one that is written. Earlier ones are read too.
constexpr int kCheckpointFormat = 3;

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
  /// By the moment's name.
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
  /// For `dataset.align: template`.
  std::shared_ptr<const Image> template_image;
  Calibration calibration;
  /// Of `training` it has the position alone, so no run can continue from it.
  bool is_exported = false;
};

/// All that prediction needs, and nothing that names a file or a machine.
Checkpoint exported(Checkpoint checkpoint);

/// Atomic. The bytes depend on the content alone.
void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);

/// Reads one of our own files. Every failure is an InputError.
Checkpoint read_checkpoint(const std::filesystem::path& path);

// Which checkpoint a path stands for.

/// The names in a run's folder save/.
struct SaveFolder {
  std::filesystem::path path;

  std::filesystem::path periodic(int epoch) const;
  std::filesystem::path best() const { return path / "best.safetensors"; }
  std::filesystem::path latest() const { return path / "latest.safetensors"; }
  /// The periodic checkpoints that exist, by epoch.
  std::map<int, std::filesystem::path> periodic_files() const;
  /// Leaves the `keep` newest of those up to `epoch`, and any that are later.
  void remove_old_periodic_files(int epoch, int keep) const;
};

struct FoundCheckpoint {
  std::filesystem::path path;
  Checkpoint content;
  /// Such as "DeepReg", if another program wrote it. It then has no optimiser's state.
  std::optional<std::string> written_by;
};

/// The sound checkpoint that has come furthest, with a warning for each damaged one on the way to
/// it. Nothing if the folder has no checkpoint; an InputError if it has only damaged ones.
std::optional<FoundCheckpoint> newest_checkpoint(const SaveFolder& folder);

/// Which of a run's checkpoints its folder stands for. A run without validation has no best one,
/// and gives its newest.
enum class Prefer { best, newest };

/// Gives the checkpoint of another program that a path stands for, if there is one.
using ForeignReader = std::optional<FoundCheckpoint> (*)(const std::filesystem::path&);

/// `path` is a file, with or without its extension, a run folder or its save/ folder. Every failure
/// is an InputError.
FoundCheckpoint open_checkpoint(const std::filesystem::path& path, Prefer prefer,
                                ForeignReader read_foreign = nullptr);

}  // namespace voxwarp
