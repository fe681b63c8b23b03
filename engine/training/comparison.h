// Whether training was worth it: a run's model beside the ways to register that need none, or
// beside other runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/statistics.h"
#include "engine/checkpoint/calibration.h"
#include "engine/metrics/metric_table.h"
#include "engine/training/trainer.h"

namespace voxwarp {

/// Means over the pairs.
struct ComparedMethod {
  /// "none", "affine", "register", "network" or "refined".
  std::string name;
  Metrics means;
};

struct Comparison {
  int pairs = 0;
  /// The first of Dice, TRE and correlation that the pairs allow.
  const Metric* judged_by = nullptr;
  std::vector<ComparedMethod> methods;
  /// For the checkpoint that was compared. "refined" has its weights.
  Calibration calibration;

  /// Whether the first method is the better. Both must be there.
  bool beats(std::string_view name, std::string_view other) const;
  /// "register", "network" or "refined": what `predict` does by default.
  std::string_view chosen() const;
};

/// Scores the plan's first train.compare_pairs validation pairs on their own grids, with the
/// checkpoint that the run's folder stands for. Nothing, with `stopped_by` set, if it was stopped.
std::optional<Comparison> compare_methods(const RunPlan& plan, Job& job, const StopRequest& stop,
                                          int& stopped_by);

/// Writes comparison.csv, after noting the calibration in the run's last checkpoints.
void record_comparison(const RunPlan& plan, const Comparison& comparison);

/// What is compared, in the order of the columns.
inline constexpr std::array kComparedMetrics{
    &metric_named("dice"),           &metric_named("tre_mm"),          &metric_named("correlation"),
    &metric_named("folded_percent"), &metric_named("sd_log_jacobian"), &metric_named("seconds")};

struct ComparedRun {
  std::string name;
  RecipeOptions recipe;
  std::vector<MetricsRow> history;
  /// What `predict` scores on each validation pair, by the names of its two images.
  std::map<std::string, Metrics> pairs;
};

/// Of the best checkpoint, on at most `most_pairs`. It changes nothing in the folder.
ComparedRun score_run(const std::filesystem::path& folder, int most_pairs, Job& job);

/// One metric of a run, and its difference from the first run before it that shares any pair.
struct RunFigure {
  const ComparedRun* run;
  const Metric* metric;
  Statistics values;
  /// Null if there is none.
  const ComparedRun* baseline;
  /// Over the pairs that they share.
  Statistics differences;
};

std::vector<RunFigure> paired_figures(const std::vector<ComparedRun>& runs);

}  // namespace voxwarp
