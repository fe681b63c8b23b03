#include "engine/metrics/batch_metrics.h"

#include "core/ops/losses/jacobian.h"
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

}  // namespace voxwarp
