// Training and doubtful results, as the program and the Python package show them.
#pragma once

#include "voxwarp/training.h"

namespace voxwarp {

/// Runs it with a progress bar, copies the log into its `folder`, and says how it ended.
TrainingOutcome train_on_console(
    Training& training, const std::filesystem::path& folder,
    const std::function<void(const std::vector<MetricsRow>&)>& on_epoch = {},
    const std::stop_token& stop = {});

/// Warns of the first few results that are doubtful, and counts the rest.
class Doubts {
 public:
  void note(const std::string& name, const Scores& scores);
  /// `table` has the verdict on each.
  void conclude(std::string_view table) const;

 private:
  static constexpr int kMostNamed = 20;
  int count_ = 0;
};

}  // namespace voxwarp
