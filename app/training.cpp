#include "app/training.h"

#include <utility>

#include "app/console/console.h"
#include "core/log.h"
#include "core/text.h"
#include "deepreg/checkpoint.h"
#include "engine/checkpoint/migration.h"
#include "engine/metrics/metric_table.h"
#include "engine/training/comparison.h"
#include "engine/training/recipe.h"
#include "report/pages/html.h"
#include "report/run_page.h"
#include "report/tensorboard.h"

namespace voxwarp {
namespace {

void check(const TrainFlags& flags) {
  if (!flags.ckpt_path.empty() && (flags.resume || !flags.init_from.empty())) {
    throw InputError("--ckpt_path cannot go with {}\n  give only one of them",
                     flags.resume ? "--resume" : "--init_from");
  }
  if (flags.resume && flags.exp_name.empty()) {
    throw InputError("--resume needs --exp_name, the name of the run's folder in {}",
                     flags.log_dir.string());
  }
  if (flags.max_epochs < 1 && flags.max_epochs != -1) {
    throw InputError("--max_epochs {}: expected at least 1", flags.max_epochs);
  }
  if (flags.seed && *flags.seed < 0)
    throw InputError("--seed {}: expected at least 0", *flags.seed);
}

/// With both --resume and --init_from, a requeued job takes the weights only the first time.
std::optional<Start> find_start(const TrainFlags& flags, const RunFolder& folder) {
  if (flags.resume) {
    if (auto newest = newest_checkpoint(folder.saves())) return Start{std::move(*newest)};
  }
  if (!flags.ckpt_path.empty()) return Start{open_any_checkpoint(flags.ckpt_path, Prefer::newest)};
  if (flags.init_from.empty()) return {};
  return Start{.checkpoint = open_any_checkpoint(flags.init_from, Prefer::newest),
               .continues = false};
}

Setting assemble_config(const TrainFlags& flags, const std::optional<Start>& start,
                        const RunFolder& folder) {
  std::vector<std::string> files = flags.configs;
  if (files.empty() && !start && !flags.config) {
    if (!flags.resume || !exists(folder.config())) {
      throw InputError("--config is required\n  for example --config unpaired_labeled_ddf.yaml");
    }
    files = {folder.config()};
  }
  const bool takes_stored = start && files.empty() && !flags.config;
  Setting config = load_config(
      files, flags.assignments,
      takes_stored ? start->checkpoint.content.config : flags.config.value_or(Setting::map()));
  if (start) inherit_from_checkpoint(config, start->checkpoint.content.config, start->continues);
  if (flags.seed) config.section("train").set("seed", setting_of(*flags.seed));
  if (flags.max_epochs > 0) limit_epochs(config, flags.max_epochs);
  return config;
}

/// "loss 0.4213, Dice 0.781"
std::string headline(const Metrics& metrics) {
  std::string text = metrics.contains("loss") ? fmt::format("loss {:.4f}", metrics.at("loss")) : "";
  if (const auto dice = metrics.find(metric_named("dice").logged_as); dice != metrics.end()) {
    text += fmt::format("{}Dice {:.3f}", text.empty() ? "" : ", ", dice->second);
  }
  return text;
}

/// A run's progress bar, and a line in the log for each epoch.
class TrainingConsole final : public TrainingObserver {
 public:
  void on_start(const RunPlan& plan, Position start) override {
    epochs_ = plan.recipe.train.epochs;
    const std::int64_t steps = plan.steps_per_epoch();
    progress_.emplace("training", epochs_ * steps, start.epochs * steps + start.steps_into_epoch);
  }

  void on_step(int epoch, const Metrics& so_far) override {
    progress_->set_title(title(epoch));
    progress_->advance(headline(so_far));
  }

  void on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>&) override {
    std::string line = title(rows[0].epoch);
    double seconds = 0;
    for (const MetricsRow& row : rows) {
      line += fmt::format(" | {}: {}", row.split, headline(row.metrics));
      seconds += row.seconds;
    }
    log_info("{} | {}", line, format_duration(seconds));
  }

  void on_comparison(const Comparison& comparison) override {
    const Metric& metric = *comparison.judged_by;
    std::string line =
        fmt::format("{} on {}", metric.title, counted(comparison.pairs, "validation pair"));
    for (const auto& [name, means] : comparison.methods)
      line += fmt::format(" | {}: {}", name, shown(Scores{means}[metric.name], metric.decimals));
    log_info("{}", line);
    if (comparison.methods.back().name != comparison.chosen())
      log_info("refinement did not help, so predict will leave it out");
    if (comparison.beats("register", comparison.chosen())) {
      log_warning(
          "voxwarp register does better than this model\n  train for longer or on more scans, or "
          "use that");
    }
  }

 private:
  std::string title(int epoch) const { return fmt::format("epoch {}/{}", epoch, epochs_); }

  int epochs_ = 0;
  std::optional<Progress> progress_;
};

void conclude(const RunOutcome& outcome, const RunFolder& folder) {
  if (outcome.stopped_by != 0) {
    return log_info("stopped by signal {} after {} steps, and saved {}; continue with --resume",
                    outcome.stopped_by, outcome.position.steps, folder.saves().latest().string());
  }
  if (outcome.best) {
    log_info("the best epoch is {}, with {} {:.4f}", outcome.best->epoch, outcome.best->figure,
             outcome.best->value);
  }
  log_info("finished {} epochs; predict with --ckpt_path {}", outcome.position.epochs,
           folder.path.string());
}

}  // namespace

TrainingSession::TrainingSession(const TrainFlags& flags, const JobRequest& devices,
                                 const std::string& build, bool writes) {
  check(flags);
  folder_ = {run_folder_in(flags.log_dir, flags.exp_name)};
  if (writes) lock_.emplace(folder_.path, "--exp_name");
  std::optional<Start> start = find_start(flags, folder_);
  if (writes && !flags.resume) refuse_to_overwrite(start, folder_);
  Recipe recipe = read_recipe(assemble_config(flags, start, folder_));
  trainer_.emplace(std::move(recipe),
                   RunRequest{folder_, std::move(start), devices, build, flags.profile});
}

RunOutcome TrainingSession::run(const StopRequest& stop, TrainingObserver* guest) {
  if (lock_ && !trainer_->has_nothing_to_do()) append_log_to(folder_.log());
  RunPage page;
  TensorBoardLog tensorboard;
  std::optional<TrainingConsole> console(std::in_place);
  std::vector<TrainingObserver*> observers{&page, &tensorboard, &*console};
  if (guest != nullptr) observers.push_back(guest);
  RunOutcome outcome = trainer_->run(stop, observers);
  console.reset();
  conclude(outcome, folder_);
  return outcome;
}

}  // namespace voxwarp
