// Losses and metrics, averaged over pairs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "voxwarp/registration.h"

namespace voxwarp {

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
