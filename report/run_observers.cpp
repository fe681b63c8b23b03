#include "report/run_observers.h"

#include "core/error.h"
#include "core/log.h"
#include "engine/config/yaml.h"
#include "report/pages/pair_views.h"
#include "report/pictures/picture.h"

namespace voxwarp {
namespace {

void write_scalars(EventWriter& events, const Metrics& metrics, std::int64_t step) {
  for (const auto& [name, value] : metrics) events.scalar(name, value, step);
}

}  // namespace

void RunPage::on_start(const RunPlan& plan, Position) {
  plan_ = &plan;
  report_ = {.name = plan.folder.path.filename(),
             .config = to_yaml(to_config(plan.recipe)),
             .hardware = plan.environment,
             .planned_epochs = plan.recipe.train.epochs,
             .pairs_per_epoch = plan.steps_per_epoch() * plan.recipe.train.batch_size};
}

void RunPage::on_snapshot(const Snapshot& snapshot) {
  report_.views_json =
      pair_views_json(snapshot.pair, snapshot.registration,
                      {.knows_anatomy = has_geometry(plan_->training.scan_files(0))});
  report_.views_title =
      fmt::format("A {} pair as the network sees it, after epoch {}",
                  plan_->validation ? "validation" : "training", snapshot.position.epochs);
}

void RunPage::on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>& history) {
  constexpr std::chrono::seconds kLeastPeriod{5};
  const auto now = std::chrono::steady_clock::now();
  if (now < next_refresh_ && rows[0].epoch < report_.planned_epochs) return;
  next_refresh_ = now + kLeastPeriod;
  report_.rows = history;
  try {
    write_run_report(plan_->folder.report(), report_);
  } catch (const RunError& error) {
    log_warning("{}\n  the run goes on without refreshing its report", error.what());
  }
}

void TensorBoardLog::on_start(const RunPlan& plan, Position start) {
  const auto open = [&](std::optional<EventWriter>& events, const char* name) {
    const std::filesystem::path folder = plan.folder.path / name;
    events.emplace(folder);
    if (start.epochs < plan.recipe.train.epochs && exists(folder))
      events->restart_at(start.steps + 1);
  };
  open(training_, "train");
  if (plan.validation) open(validation_, "validation");
}

void TensorBoardLog::on_interval(std::int64_t step, const Metrics& means) {
  write_scalars(*training_, means, step);
}

void TensorBoardLog::on_snapshot(const Snapshot& snapshot) {
  const std::int64_t step = snapshot.position.steps;
  for (const auto& [name, array] : snapshot.weights) training_->histogram(name, array.values, step);
  EventWriter& events = validation_ ? *validation_ : *training_;
  const auto add_slice = [&](const char* tag, const Image& image) {
    events.image(tag, slice_picture(image, image.extent().k / 2, display_range(image)), step);
  };
  add_slice("slices/fixed", snapshot.pair.fixed.image);
  add_slice("slices/moving", snapshot.pair.moving.image);
  add_slice("slices/warped", snapshot.warped);
}

void TensorBoardLog::on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>&) {
  for (const MetricsRow& row : rows) {
    write_scalars(row.split == "train" ? *training_ : *validation_, row.metrics, row.step);
  }
}

}  // namespace voxwarp
