#pragma once

#include "app/console/progress.h"
#include "engine/training/observer.h"

namespace voxwarp {

/// A run's progress bar, and a line in the log for each epoch.
class TrainingConsole final : public TrainingObserver {
 public:
  void on_start(const RunPlan& plan, Position start) override;
  void on_step(int epoch, const Metrics& so_far) override;
  void on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>&) override;

 private:
  std::string title(int epoch) const;

  int epochs_ = 0;
  std::optional<Progress> progress_;
};

}  // namespace voxwarp
