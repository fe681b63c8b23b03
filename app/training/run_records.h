#pragma once

#include <string>
#include <vector>

#include "app/console/progress.h"
#include "app/output/tensorboard.h"
#include "app/training/metrics_file.h"
#include "app/training/run_plan.h"
#include "data/volume.h"

namespace voxwarp {

/// One pair as the network sees it. The conditional method warps no image, and gives the predicted
/// label instead.
struct ShownPair {
  data::Volume moving;
  data::Volume fixed;
  data::Volume warped;
};

/// What a run tells its user: the progress bar, the log, metrics.csv and TensorBoard's events. Only
/// replica 0 has one.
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
  void add_pictures(std::int64_t step, const NamedArrays& model, const ShownPair& pair);

 private:
  void warn_if_field_stays_zero(const MetricsRow& training);

  const RunPlan& plan_;
  std::vector<std::string> figure_names_;
  std::vector<MetricsRow> rows_;
  EventWriter training_events_;
  EventWriter validation_events_;
  Progress progress_;
  bool has_warned_of_zero_field_ = false;
};

}  // namespace voxwarp
