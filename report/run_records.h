#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "app/console/progress.h"
#include "data/volume.h"
#include "engine/training/metrics_file.h"
#include "engine/training/run_plan.h"
#include "report/pages/run_report.h"
#include "report/tensorboard.h"

namespace voxwarp {

/// One pair as the network sees it. The conditional method warps no image, and gives the predicted
/// label instead.
struct ShownPair {
  const PlacedPair& placed;
  Image warped;
  std::optional<Image> ddf;
};

/// What a run tells its user: the progress bar, the log, metrics.csv, the report and TensorBoard's
/// events. Only replica 0 has one.
class RunRecords {
 public:
  /// Forgets whatever an earlier process recorded after `start`.
  RunRecords(const RunPlan& plan, Position start, std::vector<std::string> figure_names);

  void begin_epoch(int epoch);
  /// `so_far` is of this epoch, and may lag by some steps.
  void count_step(const FigureSums& so_far);
  void add_steps(std::int64_t step, const FigureMeans& figures);
  /// The training row and, if there is one, the validation row.
  void add_epoch(const std::vector<MetricsRow>& rows);
  /// They reach the report with the next rows.
  void add_pictures(Position at, const NamedArrays& model, const ShownPair& pair);

 private:
  void refresh_report();
  void warn_if_field_stays_zero(const MetricsRow& training);

  const RunPlan& plan_;
  std::vector<std::string> figure_names_;
  RunReport report_;
  std::chrono::steady_clock::time_point next_report_;
  EventWriter training_events_;
  EventWriter validation_events_;
  Progress progress_;
  bool has_warned_of_zero_field_ = false;
};

}  // namespace voxwarp
