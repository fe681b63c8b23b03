// Training a network, on scans in files or in memory.
#pragma once

#include <stop_token>

#include "voxwarp/registration.h"

namespace voxwarp {

/// Where a run computes. By default on all the visible GPUs, or else on the CPU.
struct Devices {
  /// One replica for each entry. An empty list means the CPU.
  std::optional<std::vector<int>> gpus;
  /// On the CPU.
  std::optional<int> replicas;
  /// Zero for all the cores.
  int threads = 0;
  /// The longest that a replica waits for the others.
  double timeout_seconds = 600;
  bool records_cuda_graphs = true;
};

/// The flags of `voxwarp init`.
struct SuggestOptions {
  /// How long training is to take on `devices`, which are timed. Without it, the recipe depends on
  /// the data alone.
  std::optional<double> minutes;
  bool uses_labels = true;
  bool any_contrast = false;
  /// Of the network's grid.
  std::optional<int> most_voxels;
  Devices devices;
  /// A checkpoint or a run's folder, to fine-tune.
  std::filesystem::path from;
};

/// A config, whose keys docs/config.md explains. It never changes, and is checked when it is used.
class Recipe {
 public:
  /// That of the checkpoint which a run starts from.
  Recipe();
  /// YAML files, each laid over those before it.
  static Recipe load(const std::vector<std::string>& files);
  static Recipe parse(std::string_view yaml);
  /// What `voxwarp init` makes of a folder of scans.
  static Recipe suggest(const std::filesystem::path& folder, const SuggestOptions& options = {});

  /// With a change as --set takes it, such as "train.epochs=5".
  Recipe with(std::string assignment) const;
  /// With the reasons for what suggest() chose, as comments.
  std::string yaml() const;

 private:
  friend struct RecipeLayers;
  std::shared_ptr<const struct RecipeLayers> layers_;
};

/// Scans in memory. Without `pairs`, any two make a pair.
struct ScanSet {
  /// Positions among the scans.
  struct Indices {
    int fixed = 0;
    int moving = 0;
  };

  std::vector<Scan> scans;
  std::vector<Indices> pairs;
};

/// The flags of `voxwarp train`, and data in place of files.
struct RunOptions {
  /// For the checkpoints, metrics.csv and the report. Without one, there is no report, and the rest
  /// lies in a private temporary folder for as long as the Training lives.
  std::filesystem::path folder;
  /// In place of the recipe's dataset.train and dataset.valid.
  std::optional<ScanSet> training;
  std::optional<ScanSet> validation;
  /// Such as "2/5": validates on that part of the training data, in place of dataset.valid.
  std::optional<std::string> fold;
  Devices devices;
  std::optional<int> max_epochs;
  std::optional<int> seed;
  /// Continues the run in `folder`, if there is one.
  bool resume = false;
  /// A checkpoint to continue from, or one whose weights alone are taken, as far as they fit.
  std::filesystem::path ckpt_path;
  std::filesystem::path init_from;
  bool profile = false;
};

/// A row of a run's metrics.csv.
struct MetricsRow {
  /// From 1.
  int epoch = 0;
  /// Taken by the end of the epoch.
  std::int64_t step = 0;
  /// "train" or "valid".
  std::string split;
  double seconds = 0;
  Metrics metrics;
};

/// Follows a run. Its calls come one at a time, perhaps from another thread than the caller's.
class TrainingObserver {
 public:
  virtual ~TrainingObserver() = default;

  virtual void on_start(int /*epochs*/, int /*steps_per_epoch*/, std::int64_t /*steps_done*/) {}
  /// After each step of `epoch`, counted from 1. Its means so far may lag by some steps.
  virtual void on_step(int /*epoch*/, const Metrics& /*so_far*/) {}
  /// The epoch's training row, and any validation row.
  virtual void on_epoch(const std::vector<MetricsRow>& /*rows*/) {}
};

struct TrainingOutcome {
  /// Finished.
  int epochs = 0;
  std::int64_t steps = 0;
  /// It has saved, and can be resumed.
  bool was_stopped = false;
  /// In the program, the number of the signal that stopped it.
  int signal = 0;
};

/// One run, to the same bits as the command's. It holds a lock on its folder.
class Training {
 public:
  /// Opens the devices, reads the data once, and checks all that can be checked.
  Training(const Recipe& recipe, RunOptions options);
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;
  ~Training();

  /// Whether the folder holds this run, finished.
  bool is_finished() const;
  /// Trains to the last epoch, or saves and returns after the step in which a stop is requested.
  /// It runs once.
  TrainingOutcome run(TrainingObserver* observer = nullptr, const std::stop_token& stop = {});

  /// Of the best epoch so far, or without validation the latest.
  Model model(Device& device) const;
  /// Writes that model as a checkpoint, for Model::load() or `predict`.
  void save(const std::filesystem::path& checkpoint) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace voxwarp
