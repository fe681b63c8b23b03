// Whether training was worth it: the run's model beside the ways to register that need none.
#pragma once

#include <optional>
#include <string>
#include <vector>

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

  /// Whether the first method is the better. Both must be there.
  bool beats(std::string_view name, std::string_view other) const;
  /// "network" or "refined": what `predict` does by default.
  std::string_view chosen() const;
};

/// Scores the plan's first train.compare_pairs validation pairs on their own grids, with the
/// checkpoint that the run's folder stands for. Nothing, with `stopped_by` set, if it was stopped.
std::optional<Comparison> compare_methods(const RunPlan& plan, Job& job, const StopRequest& stop,
                                          int& stopped_by);

/// Writes comparison.csv, after noting in the run's last checkpoints whether to refine.
void record_comparison(const RunPlan& plan, const Comparison& comparison);

}  // namespace voxwarp
