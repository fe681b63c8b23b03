#include "app/console/training_console.h"

#include "core/log.h"
#include "engine/metrics/metric_table.h"

namespace voxwarp {
namespace {

/// "loss 0.4213, Dice 0.781"
std::string headline(const Metrics& metrics) {
  std::string text = metrics.contains("loss") ? fmt::format("loss {:.4f}", metrics.at("loss")) : "";
  if (const auto dice = metrics.find(metric_named("dice").logged_as); dice != metrics.end()) {
    text += fmt::format("{}Dice {:.3f}", text.empty() ? "" : ", ", dice->second);
  }
  return text;
}

}  // namespace

void TrainingConsole::on_start(const RunPlan& plan, Position start) {
  epochs_ = plan.recipe.train.epochs;
  const std::int64_t steps = plan.steps_per_epoch();
  progress_.emplace("training", epochs_ * steps, start.epochs * steps + start.steps_into_epoch);
}

void TrainingConsole::on_step(int epoch, const Metrics& so_far) {
  progress_->set_title(title(epoch));
  progress_->advance(headline(so_far));
}

void TrainingConsole::on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>&) {
  std::string line = title(rows[0].epoch);
  double seconds = 0;
  for (const MetricsRow& row : rows) {
    line += fmt::format(" | {}: {}", row.split, headline(row.metrics));
    seconds += row.seconds;
  }
  log_info("{} | {}", line, format_duration(seconds));
}

std::string TrainingConsole::title(int epoch) const {
  return fmt::format("epoch {}/{}", epoch, epochs_);
}

}  // namespace voxwarp
