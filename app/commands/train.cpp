// voxwarp train: settles the config, the devices, the folder and the data, and then trains.
#include <utility>

#include "app/commands/commands.h"
#include "app/console/console.h"
#include "app/stop_signals.h"
#include "core/error.h"
#include "core/log.h"
#include "core/parallel/processes.h"
#include "data/dataset/dataset.h"
#include "data/io/atomic_file.h"
#include "data/io/folder_lock.h"
#include "data/io/paths.h"
#include "engine/config/config_files.h"
#include "engine/config/yaml.h"
#include "engine/inspection/memory_estimate.h"
#include "engine/optimisation/affine_search.h"
#include "engine/training/config_changes.h"
#include "engine/training/data_fit.h"
#include "engine/training/trainer.h"
#include "engine/training/training_job.h"
#include "models/model.h"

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

/// The checkpoint that a run begins with.
struct Start {
  FoundCheckpoint checkpoint;
  /// Rather than taking only its weights.
  bool continues = true;
};

/// With both --resume and --init_from, a requeued job takes the weights only the first time.
std::optional<Start> find_start(const TrainFlags& flags, const RunFolder& folder) {
  if (flags.resume) {
    if (auto newest = newest_checkpoint(folder.saves())) return Start{std::move(*newest)};
  }
  if (!flags.ckpt_path.empty()) return Start{open_checkpoint(flags.ckpt_path, Prefer::newest)};
  if (flags.init_from.empty()) return {};
  return Start{.checkpoint = open_checkpoint(flags.init_from, Prefer::newest), .continues = false};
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
  const Options train = Options(config).section("train");
  if (flags.seed) train.set("seed", *flags.seed);
  if (flags.max_epochs > 0) limit_epochs(train, flags.max_epochs);
  return config;
}

/// Only the run's own newest checkpoint may go on in its folder: any other would overwrite results.
void refuse_to_overwrite(const TrainFlags& flags, const std::optional<Start>& start,
                         const RunFolder& folder) {
  if (flags.resume || !folder.holds_a_run()) return;
  std::error_code absent;
  if (start && start->continues &&
      fs::equivalent(start->checkpoint.path.parent_path(), folder.saves().path, absent)) {
    const std::optional<FoundCheckpoint> newest = newest_checkpoint(folder.saves());
    const Position& position = start->checkpoint.content.training.position;
    if (newest && newest->content.training.position == position) return;
  }
  throw InputError(
      "{} already holds a run\n  continue it with --resume, or choose another --exp_name",
      folder.path.string());
}

/// Checks `start` against the plan, and returns what the run takes from it.
Checkpoint adopt(Start start, const RunPlan& plan) {
  Checkpoint& checkpoint = start.checkpoint.content;
  const std::string source = start.checkpoint.path.string();
  const bool is_deepregs = checkpoint.training.environment.empty();
  if (start.continues && !is_deepregs) {
    check_config_changes(checkpoint.config, plan.recipe.config, source);
  }
  Setting config = plan.recipe.config;
  const Model model(Options(config).section("train"), plan.recipe.data);
  model.parameters().expect_to_fit(checkpoint.model, source);

  const Position& at = checkpoint.training.position;
  if (!start.continues) {
    log_info("starting from the weights of {}", source);
    checkpoint.training = {};
  } else if (is_deepregs) {
    log_warning("continuing DeepReg's {} after epoch {}, with a new optimiser", source, at.epochs);
  } else {
    log_info("continuing from {}: {} epochs and {} steps are done", source, at.epochs,
             at.steps_into_epoch);
    if (checkpoint.training.environment != plan.environment) {
      log_warning(
          "the build or the devices have changed, so the last bits may differ from those of an "
          "unbroken run\n  before: {}\n  now: {}",
          checkpoint.training.environment, plan.environment);
    }
  }
  // The best epoch of another run is not in this folder.
  if (!exists(plan.folder.saves().best()) && checkpoint.training.best &&
      checkpoint.training.best->epoch != at.epochs) {
    checkpoint.training.best.reset();
  }
  return std::move(checkpoint);
}

RunPlan make_plan(Setting config, const TrainOptions& train, const Job& job, RunFolder folder) {
  // The resolved config records the precision that the devices chose, if it named none.
  Options(config).section("train").get("precision", std::string(to_string(job.precision())));
  const Dataset dataset = open_dataset(Options(config).section("dataset"),
                                       {.augmentation = train.augmentation,
                                        .threads = job.threads_per_replica() * job.local_replicas(),
                                        .find_affine = align_on_this_thread,
                                        .processes = job.processes_on_machine()});
  Recipe recipe = read_recipe_for(dataset, std::move(config));
  return {.recipe = std::move(recipe),
          .training = *dataset.split(SplitName::train),
          .validation = dataset.split(SplitName::valid),
          .folder = std::move(folder),
          .environment = describe_environment(job)};
}

void begin_folder(const RunPlan& plan) {
  append_log_to(plan.folder.log());
  write_file_atomically(plan.folder.config(), to_yaml(plan.recipe.config));
  std::vector<std::string> files = plan.training.file_list();
  if (plan.validation) std::ranges::copy(plan.validation->file_list(), std::back_inserter(files));
  record_file_list(plan.folder, std::move(files));
}

void announce(const RunPlan& plan, const Job& job) {
  log_info("training in {}: {} scans, {} steps an epoch, on a grid of {}; {}",
           plan.folder.path.string(), plan.training.scan_count(), plan.steps_per_epoch(),
           to_string(plan.recipe.data.fixed_extent),
           plan.validation
               ? fmt::format("{} validation pairs", plan.validation->evaluation_items().size())
               : "no validation");
  announce_replicas(job, plan.recipe.train);
}

int conclude(const RunOutcome& outcome, const RunFolder& folder) {
  if (outcome.signal != 0) {
    log_info("stopped by signal {} after {} steps, and saved {}; continue with --resume",
             outcome.signal, outcome.position.steps, folder.saves().latest().string());
    return exit_stopped_by(outcome.signal);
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
  if (!flags.parse("voxwarp train --config unpaired_labeled_ddf.yaml --gpu 0,1\n"
                   "voxwarp train --config study.yaml --exp_name study --resume")) {
    return kExitDone;
  }
  check(given);
  const RunFolder folder{given.log_dir /
                         (given.exp_name.empty() ? name_for_now() : given.exp_name)};
  const bool writes = launched_as().index == 0;
  std::optional<FolderLock> lock;
  if (writes) {
    lock.emplace(folder.path, "--exp_name");
  } else {
    hide_information();
  }
  std::optional<Start> start = find_start(given, folder);
  if (writes) refuse_to_overwrite(given, start, folder);

  Setting config = assemble_config(given, start, folder);
  const TrainOptions options = read_recipe_without_data(config).train;
  const std::unique_ptr<Job> job = open_training_job(given.devices, options);
  RunPlan plan = make_plan(std::move(config), options, *job, folder);
  plan.profile = given.profile;
  if (start) plan.start = adopt(std::move(*start), plan);

  with_memory_advice(plan.recipe, *job, [&] { expect_step_to_fit(plan.recipe, *job); });

  const StopSignals signals;
  if (writes) begin_folder(plan);
  announce(plan, *job);
  RunOutcome outcome;
  with_memory_advice(plan.recipe, *job, [&] { outcome = train(plan, *job); });
  return conclude(outcome, folder);
}

}  // namespace voxwarp
