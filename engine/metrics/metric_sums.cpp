#include "engine/metrics/metric_sums.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/ops/losses/mean.h"
#include "core/parallel/replica_group.h"
#include "models/objective.h"

namespace voxwarp {

Metrics means_of(const MetricSums& sums, const MetricSums& before) {
  Metrics means;
  for (const auto& [name, sum] : sums) {
    const MetricSum earlier = before.contains(name) ? before.at(name) : MetricSum{};
    if (sum.count > earlier.count) {
      means[name] = (sum.total - earlier.total) / (sum.count - earlier.count);
    }
  }
  return means;
}

MetricTotals::MetricTotals(Device& device, std::vector<std::string> names)
    : names_(std::move(names)),
      totals_(Tensor::zeros(device, Shape::per_sample(static_cast<int>(names_.size()), 2),
                            DType::float64)) {}

void MetricTotals::add(const std::vector<BatchMetric>& metrics) {
  for (const BatchMetric& metric : metrics) {
    const auto name = std::ranges::find(names_, metric.name);
    expect(name != names_.end(), "MetricTotals: {} was not announced", metric.name);
    add_to_totals(totals_.sample(static_cast<int>(name - names_.begin())), metric.values,
                  metric.applies);
  }
}

void MetricTotals::drain_into(MetricSums& sums, ReplicaGroup& group) {
  group.all_reduce(totals_);
  const std::vector<double> totals = totals_.to_host<double>();
  totals_.zero();
  for (std::size_t n = 0; n < names_.size(); ++n) {
    if (totals[2 * n + 1] == 0) continue;
    MetricSum& sum = sums[names_[n]];
    sum.total += totals[2 * n];
    sum.count += totals[2 * n + 1];
  }
}

}  // namespace voxwarp
