#include "engine/training/trainer.h"

#include <fmt/ranges.h>

#include <fstream>
#include <utility>

#include "core/cpu/cpu_device.h"
#include "core/cpu/threads.h"
#include "core/log.h"
#include "core/text.h"
#include "engine/groups/network_template.h"
#include "engine/inspection/step_costs.h"
#include "engine/optimisation/pipeline.h"
#include "engine/training/data_record.h"
#include "engine/training/training_job.h"
#include "engine/training/weight_transfer.h"

namespace voxwarp {
namespace {

/// For any thread that loads a pair, which meanwhile keeps to one core.
Affine align_on_this_thread(const Scan& moving, const Scan& fixed, const Preprocessing& chosen) {
  const int threads = cpu::thread_count();
  const Affine map = prealignment(chosen)
                         .run({.fixed = fixed, .moving = moving}, *open_cpu({.threads = 1}))
                         .linear.value();
  cpu::use_threads(threads);
  return map;
}

std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "an unnamed processor";
}

/// Checks `start` against the plan, and returns what the run takes from it.
Checkpoint adopt(Start start, const RunPlan& plan) {
  Checkpoint& checkpoint = start.checkpoint.content;
  const std::string source = start.checkpoint.path.string();
  const std::optional<std::string>& written_by = start.checkpoint.written_by;
  if (!start.continues)
    return {.config = checkpoint.config, .model = transfer_weights(start.checkpoint, plan.recipe)};
  if (!written_by) check_config_changes(read_recipe(checkpoint.config), plan.recipe, source);
  const Network network(plan.recipe.network, plan.recipe.data);
  network.parameters().expect_to_fit(checkpoint.model, source);
  const Position& at = checkpoint.training.position;
  if (written_by) {
    log_warning("continuing {}'s {} after epoch {}, with a new optimiser", *written_by, source,
                at.epochs);
  } else {
    log_info("continuing from {}, after {} and {}", source, counted(at.epochs, "epoch"),
             counted(at.steps_into_epoch, "step"));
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

/// Saving latest.safetensors ends the last epoch, and only the comparison follows it.
bool is_finished(const RunPlan& plan) {
  const std::filesystem::path latest = plan.folder.saves().latest();
  if (!plan.start || plan.start->training.position.epochs < plan.recipe.train.epochs ||
      !exists(latest))
    return false;
  const Checkpoint& start = *plan.start;
  const TrainOptions trained = read_recipe(start.config).train;
  const bool owes_comparison = trained.compare_pairs > 0 && plan.validation &&
                               trained.epochs == start.training.position.epochs &&
                               !exists(plan.folder.comparison());
  try {
    return !owes_comparison && read_checkpoint(latest).training.position == start.training.position;
  } catch (const InputError&) {
    return false;
  }
}

/// `began` is the recipe of a run that is resumed in its folder. It goes on with the data that it
/// had, even if this release would start no run on that.
RunPlan make_plan(RecipeOptions recipe, const Job& job, RunFolder folder,
                  const std::optional<RecipeOptions>& began) {
  // The resolved config records the precision that the devices chose, if it named none.
  if (!recipe.train.precision) recipe.train.precision = job.precision();
  OpeningOptions opening = opening_for(recipe, job);
  opening.refuses_leaks = !began;
  opening.patch = patch_of(recipe);
  const Dataset dataset = open_dataset(recipe.dataset, opening);
  return {.recipe = fit_to_data(std::move(recipe), dataset, began),
          .training = *dataset.split(SplitName::train),
          .validation = dataset.split(SplitName::valid),
          .folder = std::move(folder)};
}

}  // namespace

Setting RunPlan::lasting_config() const {
  Setting config = to_config(recipe);
  config.section("train").erase("init_from");
  return config;
}

OpeningOptions opening_for(const RecipeOptions& recipe, int threads, int processes) {
  return {.augmentation = recipe.train.augmentation,
          .threads = threads,
          .find_affine = align_on_this_thread,
          .processes = processes,
          .align_scans = align_scans_to_template,
          .steps_per_epoch = recipe.train.steps_per_epoch};
}

void refuse_to_overwrite(const std::optional<Start>& start, const RunFolder& folder) {
  if (!folder.holds_a_run()) return;
  std::error_code absent;
  if (start && start->continues &&
      std::filesystem::equivalent(start->checkpoint.path.parent_path(), folder.saves().path,
                                  absent)) {
    const std::optional<FoundCheckpoint> newest = newest_checkpoint(folder.saves());
    const Position& position = start->checkpoint.content.training.position;
    if (newest && newest->content.training.position == position) return;
  }
  throw InputError(
      "{} already holds a run\n  continue it with --resume, or choose another --exp_name",
      folder.path.string());
}

Trainer::Trainer(RecipeOptions recipe, RunRequest request) {
  recipe = resolved(std::move(recipe));
  const bool continues = request.start && request.start->continues;
  if (continues && request.start->checkpoint.content.is_exported) {
    throw InputError(
        "{} is an exported model, which has no optimiser's state to continue from\n  fine-tune it "
        "with voxwarp init --from, or --init_from",
        request.start->checkpoint.path.string());
  }
  Preprocessing& preprocessing = recipe.dataset.preprocessing;
  if (continues && preprocessing.prealignment == Prealignment::to_template)
    preprocessing.template_image = request.start->checkpoint.content.template_image;
  job_ = open_training_job(request.devices, recipe.train);
  std::optional<RecipeOptions> began;
  if (continues && exists(request.folder.file_list()))
    began = read_recipe(request.start->checkpoint.content.config);
  RunPlan& plan = plan_.emplace(make_plan(std::move(recipe), *job_, request.folder, began));
  plan.environment = fmt::format("{}; {}; {}", request.build, processor_name(),
                                 fmt::join(job_->device_names(), " + "));
  plan.profile = request.profile;
  if (request.start) plan.start = adopt(std::move(*request.start), plan);
  if (began) expect_recorded_data(plan);
  has_nothing_to_do_ = is_finished(plan);
  with_memory_advice(plan.recipe, *job_, [&] { expect_step_to_fit(plan.recipe, *job_); });
}

}  // namespace voxwarp
