// voxwarp train: settles the config, the devices, the folder and the data, and then trains.
#include <utility>

#include "app/common_flags.h"
#include "app/console/console.h"
#include "app/launch.h"
#include "app/program.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/paths.h"
#include "deepreg/checkpoint.h"
#include "engine/metrics/metric_table.h"
#include "engine/training/comparison.h"
#include "engine/training/recipe.h"
#include "engine/training/trainer.h"
#include "report/pages/html.h"
#include "report/run_page.h"
#include "report/tensorboard.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

struct TrainFlags {
  std::vector<std::string> configs;
  std::vector<std::string> assignments;
  DeviceFlags devices;
  fs::path log_dir = "logs";
  std::string exp_name;
  int max_epochs = -1;
  std::optional<int> seed;
  bool resume = false;
  fs::path ckpt_path;
  fs::path init_from;
  bool profile = false;
};

void declare(Flags& flags, TrainFlags& to) {
  flags.add("--config,--config_path,-c", to.configs,
            "YAML files, merged in order; default: the checkpoint's config");
  flags.add("--set", to.assignments, "changes to the config, such as train.epochs=5");
  declare_device_flags(flags, to.devices);
  flags.add("--log_dir", to.log_dir, "the folder that holds the runs");
  flags.add("--exp_name,-l", to.exp_name, "the name of this run's folder; default: the time");
  flags.add("--max_epochs", to.max_epochs, "replaces train.epochs; -1 leaves it");
  flags.add("--seed", to.seed, "replaces train.seed");
  flags.add("--resume", to.resume, "continue the run --exp_name, or start it if there is none");
  flags.add("--ckpt_path,-k", to.ckpt_path, "continue from this checkpoint");
  flags.add("--init_from", to.init_from, "start from this checkpoint's weights");
  flags.add("--profile", to.profile, "after each epoch, show where a step's time went, by op");
}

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
  if (files.empty() && !start) {
    if (!flags.resume || !exists(folder.config())) {
      throw InputError("--config is required\n  for example --config unpaired_labeled_ddf.yaml");
    }
    files = {folder.config()};
  }
  Setting config = load_config(files, flags.assignments,
                               files.empty() ? start->checkpoint.content.config : Setting::map());
  if (start) inherit_geometry(config, start->checkpoint.content.config);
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

int conclude(const RunOutcome& outcome, const RunFolder& folder) {
  if (outcome.stopped_by != 0) {
    log_info("stopped by signal {} after {} steps, and saved {}; continue with --resume",
             outcome.stopped_by, outcome.position.steps, folder.saves().latest().string());
    return exit_stopped_by(outcome.stopped_by);
  }
  if (outcome.best) {
    log_info("the best epoch is {}, with {} {:.4f}", outcome.best->epoch, outcome.best->figure,
             outcome.best->value);
  }
  log_info("finished {} epochs; predict with --ckpt_path {}", outcome.position.epochs,
           folder.path.string());
  return kExitDone;
}

}  // namespace

int run_train(Flags& flags) {
  TrainFlags given;
  declare(flags, given);
  flags.parse(
      "voxwarp train --config unpaired_labeled_ddf.yaml --gpu 0,1\n"
      "voxwarp train --config study.yaml --exp_name study --resume");
  check(given);
  const RunFolder folder{run_folder_in(given.log_dir, given.exp_name)};
  const bool writes = launched_as().index == 0;
  std::optional<FolderLock> lock;
  if (writes) {
    lock.emplace(folder.path, "--exp_name");
  } else {
    hide_information();
  }
  std::optional<Start> start = find_start(given, folder);
  if (writes && !given.resume) refuse_to_overwrite(start, folder);

  const Setting config = assemble_config(given, start, folder);
  Recipe recipe = read_recipe(config);
  warn_of_traps(config);
  const std::string& version = program_version();
  Trainer trainer(std::move(recipe), {folder, std::move(start), to_job_request(given.devices),
                                      version.substr(0, version.find('\n')), given.profile});

  const StopSignals signals;
  if (writes && !trainer.has_nothing_to_do()) append_log_to(folder.log());
  RunPage page;
  TensorBoardLog tensorboard;
  std::optional<TrainingConsole> console(std::in_place);
  const RunOutcome outcome = trainer.run(StopSignals::received, {&page, &tensorboard, &*console});
  console.reset();
  return conclude(outcome, folder);
}

}  // namespace voxwarp
