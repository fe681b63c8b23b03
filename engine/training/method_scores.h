// Scoring several ways to register on a config's validation pairs, over a job's replicas.
#pragma once

#include "engine/prediction/prediction.h"
#include "engine/training/comparison.h"

namespace voxwarp {

/// The ways to register a pair on one device. Each pair goes through them in order.
struct Methods {
  std::size_t count;
  std::function<std::vector<Registrar>(Device&)> make_registrars;
};

/// For each pair and each method, the kComparedMetrics on the pair's own grid.
using ScoreTable = std::vector<std::vector<Metrics>>;

/// NaN if it is absent.
double value_in(const Metrics& metrics, const Metric& metric);

/// Whether both scans have labels, or both have points.
bool has_truth(const PairFiles& pair);

/// The first `most` that a config validates on. Those with labels or points come first.
std::vector<PairFiles> validation_pairs(const DatasetOptions& options, int most);

/// Nothing if `stop` sets `stopped_by`.
ScoreTable score_methods(const std::vector<PairFiles>& pairs, PointSpace space,
                         const Methods& methods, Job& job, const StopRequest& stop,
                         int& stopped_by);

}  // namespace voxwarp
