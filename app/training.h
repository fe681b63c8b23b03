// A training run as the command makes it, which the Python package shares.
#pragma once

#include "app/common_flags.h"
#include "data/io/paths.h"
#include "engine/training/trainer.h"

namespace voxwarp {

struct TrainFlags {
  std::vector<std::string> configs;
  /// Lies under the files.
  std::optional<Setting> config;
  std::vector<std::string> assignments;
  DeviceFlags devices;
  std::filesystem::path log_dir = "logs";
  std::string exp_name;
  int max_epochs = -1;
  std::optional<int> seed;
  bool resume = false;
  std::filesystem::path ckpt_path;
  std::filesystem::path init_from;
  bool profile = false;
};

/// Settles the config, the devices, the folder and the data, and holds the folder's lock.
class TrainingSession {
 public:
  /// `devices` is what the flags' own came to. Only a process that `writes` locks the folder.
  TrainingSession(const TrainFlags& flags, const JobRequest& devices, const std::string& build,
                  bool writes = true);

  const RunFolder& folder() const { return folder_; }

  /// Trains with a log, a report, TensorBoard's files and a progress bar, and says how it ended.
  RunOutcome run(const StopRequest& stop, TrainingObserver* guest = nullptr);

 private:
  RunFolder folder_;
  std::optional<FolderLock> lock_;
  std::optional<Trainer> trainer_;
};

}  // namespace voxwarp
