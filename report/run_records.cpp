#include "report/run_records.h"

#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "engine/config/yaml.h"
#include "report/pages/pair_views.h"
#include "report/pictures/picture.h"

namespace voxwarp {
namespace {

/// "loss 0.4213, Dice 0.781"
std::string headline(const FigureMeans& figures) {
  std::string text = figures.contains("loss") ? fmt::format("loss {:.4f}", figures.at("loss")) : "";
  if (const auto dice = figures.find("metric/dice_binary"); dice != figures.end()) {
    text += fmt::format("{}Dice {:.3f}", text.empty() ? "" : ", ", dice->second);
  }
  return text;
}

void write_scalars(EventWriter& events, const FigureMeans& figures, std::int64_t step) {
  for (const auto& [name, value] : figures) events.scalar(name, value, step);
}

RunReport report_of(const RunPlan& plan, Position start) {
  return {.name = plan.folder.path.filename(),
          .config = to_yaml(plan.recipe.config),
          .hardware = plan.environment,
          .planned_epochs = plan.recipe.train.epochs,
          .pairs_per_epoch = plan.steps_per_epoch() * plan.recipe.train.batch_size,
          .rows = read_metrics(plan.folder.metrics(), start.epochs)};
}

/// `example` is any scan of the dataset.
std::string views_of(const ShownPair& pair, const ScanFiles& example) {
  const PairPlacement placement = pair.placed.placement();
  const Scan moving{"", pair.placed.moving.image, pair.placed.moving.label};
  const Scan fixed{"", pair.placed.fixed.image, pair.placed.fixed.label};
  const DisplacementField field =
      pair.ddf ? compose_field(pair.ddf->values, placement, placement.fixed) : DisplacementField{};
  return pair_views_json({moving, fixed, starting_alignment(placement), pair.ddf ? &field : nullptr,
                          pair.ddf ? nullptr : &pair.warped},
                         {.knows_anatomy = has_geometry(example)});
}

}  // namespace

RunRecords::RunRecords(const RunPlan& plan, Position start, std::vector<std::string> figure_names)
    : plan_(plan),
      figure_names_(std::move(figure_names)),
      report_(report_of(plan, start)),
      training_events_(plan.folder.path / "train"),
      validation_events_(plan.folder.path / "validation"),
      progress_("training", std::int64_t{plan.recipe.train.epochs} * plan.steps_per_epoch(),
                std::int64_t{start.epochs} * plan.steps_per_epoch() + start.steps_into_epoch) {
  if (start.epochs >= plan.recipe.train.epochs) return;
  if (exists(plan.folder.path / "train")) training_events_.restart_at(start.steps + 1);
  if (exists(plan.folder.path / "validation")) validation_events_.restart_at(start.steps + 1);
}

void RunRecords::begin_epoch(int epoch) {
  progress_.set_title(fmt::format("epoch {}/{}", epoch, plan_.recipe.train.epochs));
}

void RunRecords::count_step(const FigureSums& so_far) {
  progress_.advance(headline(means_of(so_far)));
}

void RunRecords::add_steps(std::int64_t step, const FigureMeans& figures) {
  write_scalars(training_events_, figures, step);
}

void RunRecords::add_epoch(const std::vector<MetricsRow>& rows) {
  report_.rows.insert(report_.rows.end(), rows.begin(), rows.end());
  write_metrics(plan_.folder.metrics(), report_.rows, figure_names_);
  refresh_report();

  std::string line = fmt::format("epoch {}/{}", rows[0].epoch, plan_.recipe.train.epochs);
  double seconds = 0;
  for (const MetricsRow& row : rows) {
    write_scalars(row.split == "train" ? training_events_ : validation_events_, row.figures,
                  row.step);
    line += fmt::format(" | {}: {}", row.split, headline(row.figures));
    seconds += row.seconds;
  }
  log_info("{} | {}", line, format_duration(seconds));
  warn_if_field_stays_zero(rows[0]);
}

void RunRecords::add_pictures(Position at, const NamedArrays& model, const ShownPair& pair) {
  report_.views_json = views_of(pair, plan_.training.scan_files(0));
  report_.views_title = fmt::format("A {} pair as the network sees it, after epoch {}",
                                    plan_.validation ? "validation" : "training", at.epochs);
  const std::int64_t step = at.steps;
  for (const auto& [name, array] : model) training_events_.histogram(name, array.values, step);
  EventWriter& events = plan_.validation ? validation_events_ : training_events_;
  const auto add_slice = [&](const char* tag, const Image& volume) {
    events.image(tag, slice_picture(volume, volume.extent().k / 2, display_range(volume)), step);
  };
  add_slice("slices/fixed", pair.placed.fixed.image);
  add_slice("slices/moving", pair.placed.moving.image);
  add_slice("slices/warped", pair.warped);
}

void RunRecords::refresh_report() {
  constexpr std::chrono::seconds kLeastPeriod{5};
  const auto now = std::chrono::steady_clock::now();
  if (now < next_report_ && report_.rows.back().epoch < report_.planned_epochs) return;
  next_report_ = now + kLeastPeriod;
  try {
    write_run_report(plan_.folder.report(), report_);
  } catch (const RunError& error) {
    log_warning("{}\n  the run goes on without refreshing its report", error.what());
  }
}

// Every network starts from a zero field, so the first step says nothing, and a small one is no
// sign of trouble until many steps have passed.
void RunRecords::warn_if_field_stays_zero(const MetricsRow& training) {
  constexpr int kManySteps = 100;
  constexpr double kNegligibleVoxels = 1e-3;
  const auto found = training.figures.find("metric/mean_displacement");
  if (has_warned_of_zero_field_ || found == training.figures.end() || training.step < 2) return;
  if (found->second > (training.step < kManySteps ? 0 : kNegligibleVoxels)) return;
  has_warned_of_zero_field_ = true;
  log_warning(
      "the field is still zero after {} steps (it moves a voxel by {:.2g} on average)\n"
      "  check that the images differ and are not blank, raise the learning rate, or lower the "
      "weight of the regularization",
      training.step, found->second);
}

}  // namespace voxwarp
