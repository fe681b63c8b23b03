#include "engine/metrics/batch_metrics.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/ops/losses/mean.h"
#include "core/ops/losses/regularity.h"
#include "core/parallel/replica_group.h"
#include "engine/metrics/metric_table.h"

namespace voxwarp {

std::vector<std::string> logged_columns(const Objective& objective) {
  std::vector<std::string> columns = objective.metric_names();
  for (const Metric& metric : kMetrics) {
    if (!metric.logged_as.empty()) columns.emplace_back(metric.logged_as);
  }
  return columns;
}

std::vector<BatchMetric> measure_batch(LossInputs& inputs) {
  std::vector<BatchMetric> measured;
  const auto add = [&](const Metric& metric, const Tensor& values, const Tensor& applies = {}) {
    measured.push_back({std::string(metric.logged_as), values, applies});
  };
  const Tensor& ddf = inputs.prediction().ddf;
  if (const Tensor& fixed_label = inputs.batch().fixed.label) {
    const LabelAgreement labels = inputs.has_label_maps()
                                      ? measure_agreement(inputs.label_maps(), ddf)
                                      : measure_agreement(fixed_label, inputs.predicted_label());
    const Tensor& labelled = inputs.has_both_labels();
    add(metric_named("dice"), labels.dice_binary, labelled);
    add(metric_named("soft_dice"), labels.dice_float, labelled);
    add(metric_named("centroid_distance_voxels"), labels.centroid_distance, labelled);
    add(metric_named("fixed_label_share"), labels.foreground_truth, labelled);
    add(metric_named("warped_label_share"), labels.foreground_prediction, labelled);
  }
  if (ddf) {
    const FieldStatistics field = measure_field(ddf);
    add(metric_named("mean_displacement_voxels"), field.mean_displacement);
    add(metric_named("folded_percent"), field.folded_percent);
  }
  return measured;
}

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
