#pragma once

#include "engine/training/trainer.h"

namespace voxwarp {

/// "loss 0.4213, Dice 0.781"
std::string headline_of(const Metrics& metrics);

/// Logs a line for each epoch and for the comparison, and passes the run on to the caller's
/// observer.
class RunLog final : public RunObserver {
 public:
  explicit RunLog(TrainingObserver& guest) : guest_(guest) {}

  void on_start(const RunPlan& plan, Position start) override;
  void on_step(int epoch, const Metrics& so_far) override { guest_.on_step(epoch, so_far); }
  void on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>& history) override;
  void on_comparison(const Comparison& comparison) override;

 private:
  TrainingObserver& guest_;
  int epochs_ = 0;
};

}  // namespace voxwarp
