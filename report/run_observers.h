// What a run's folder gets for people to look at.
#pragma once

#include <chrono>

#include "engine/training/observer.h"
#include "report/pages/run_report.h"
#include "report/tensorboard.h"

namespace voxwarp {

/// Keeps report.html up to date.
class RunPage final : public TrainingObserver {
 public:
  void on_start(const RunPlan& plan, Position) override;
  void on_snapshot(const Snapshot& snapshot) override;
  void on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>& history) override;

 private:
  const RunPlan* plan_ = nullptr;
  RunReport report_;
  std::chrono::steady_clock::time_point next_refresh_;
};

/// Writes TensorBoard's events into train/ and validation/.
class TensorBoardLog final : public TrainingObserver {
 public:
  void on_start(const RunPlan& plan, Position start) override;
  void on_interval(std::int64_t step, const Metrics& means) override;
  void on_snapshot(const Snapshot& snapshot) override;
  void on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>&) override;

 private:
  std::optional<EventWriter> training_;
  /// Only for a run that validates.
  std::optional<EventWriter> validation_;
};

}  // namespace voxwarp
