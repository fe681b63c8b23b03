// The metrics that training measures on the device, beside its losses.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "models/objective.h"
#include "voxwarp/registration.h"

namespace voxwarp {

/// The columns of a run's metrics.csv that `objective` and measure_batch() can give, in order.
std::vector<std::string> logged_columns(const Objective& objective);

/// Leaves out those whose inputs the batch or the prediction lacks.
std::vector<BatchMetric> measure_batch(LossInputs& inputs);

// Losses and metrics, averaged over pairs.

class ReplicaGroup;
struct BatchMetric;

struct MetricSum {
  double total = 0;
  /// Of the samples that the metric applied to.
  double count = 0;
};
using MetricSums = std::map<std::string, MetricSum>;

/// The means of what `sums` gained since `before`. A metric that applied to no sample is left out.
Metrics means_of(const MetricSums& sums, const MetricSums& before = {});

/// Adds up metrics on the device, so that a step need not wait for it.
class MetricTotals {
 public:
  MetricTotals(Device& device, std::vector<std::string> names);

  void add(const std::vector<BatchMetric>& metrics);
  /// Moves what all the replicas have added into `sums`. Every replica must call it, and it waits
  /// for the device.
  void drain_into(MetricSums& sums, ReplicaGroup& group);

 private:
  std::vector<std::string> names_;
  /// A total and a count for each name.
  Tensor totals_;
};

}  // namespace voxwarp
