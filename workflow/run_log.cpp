#include "workflow/run_log.h"

#include "core/log.h"
#include "core/text.h"
#include "engine/training/comparison.h"
#include "report/pages/html.h"
#include "report/run_page.h"

namespace voxwarp {

std::string headline_of(const Metrics& metrics) {
  std::string text = metrics.contains("loss") ? fmt::format("loss {:.4f}", metrics.at("loss")) : "";
  if (const auto dice = metrics.find(metric_named("dice").logged_as); dice != metrics.end())
    text += fmt::format("{}Dice {:.3f}", text.empty() ? "" : ", ", dice->second);
  return text;
}

void RunLog::on_start(const RunPlan& plan, Position start) {
  epochs_ = plan.recipe.train.epochs;
  const int steps = plan.steps_per_epoch();
  guest_.on_start(epochs_, steps, std::int64_t{start.epochs} * steps + start.steps_into_epoch);
}

void RunLog::on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>&) {
  std::string line = fmt::format("epoch {}/{}", rows[0].epoch, epochs_);
  double seconds = 0;
  for (const MetricsRow& row : rows) {
    line += fmt::format(" | {}: {}", row.split, headline_of(row.metrics));
    seconds += row.seconds;
  }
  log_info("{} | {}", line, format_duration(seconds));
  guest_.on_epoch({rows.begin(), rows.end()});
}

void RunLog::on_comparison(const Comparison& comparison) {
  const Metric& metric = *comparison.judged_by;
  std::string line =
      fmt::format("{} on {}", title_of(metric), counted(comparison.pairs, "validation pair"));
  for (const auto& [name, means] : comparison.methods)
    line += fmt::format(" | {}: {}", name, shown(Scores{means}[metric.name], metric.decimals));
  log_info("{}", line);
  const RefinementWeights& weights = comparison.calibration.weights;
  if (comparison.chosen() == "refined" && weights != RefinementWeights{})
    log_info(
        "refinement will weigh the labels {:g} times and the images {:g} times as much as the "
        "config says{}",
        weights.label, weights.image,
        weights.image_loss.empty() ? "" : ", with " + weights.image_loss);
  if (comparison.chosen() == "network" && comparison.methods.back().name == "refined")
    log_info("refinement did not help, so predict will leave it out");
  if (comparison.chosen() == "register") {
    log_warning(
        "voxwarp register does better than this model, so predict will run register in its place\n "
        " train "
        "for longer or on more scans");
  } else if (comparison.judged_by != &metric_named("correlation") &&
             comparison.beats("register", comparison.chosen())) {
    log_warning(
        "voxwarp register does better than this model\n  train for longer or on more scans, or use "
        "that");
  }
}

}  // namespace voxwarp
