#include "app/common_flags.h"
#include "app/prediction.h"
#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/log.h"
#include "data/io/paths.h"
#include "deepreg/checkpoint.h"
#include "deepreg/conditional.h"
#include "deepreg/prediction_files.h"
#include "engine/optimisation/pipeline.h"
#include "engine/prediction/trained_network.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// DeepReg's way to call predict.
struct SplitRequest {
  std::string name;
  fs::path log_dir = "logs";
  std::string exp_name;
  bool save_nifti = false;
  bool no_nifti = false;
  bool save_png = false;
  bool no_png = false;
};

void declare_split_flags(Flags& flags, SplitRequest& split) {
  flags.add("--split", split.name,
            "the config's train, valid or test pairs instead, as in DeepReg");
  flags.add("--log_dir", split.log_dir, "with --split: the results' parent folder (default logs)");
  flags.add("--exp_name,-n", split.exp_name, "with --split: their folder (default: the time)");
  flags.add("--save_nifti", split.save_nifti,
            "with --split: write DeepReg's volumes (the default)");
  flags.add("--no_nifti", split.no_nifti, "leave them out");
  flags.add("--save_png", split.save_png, "with --split: write DeepReg's PNG of each slice");
  flags.add("--no_png", split.no_png, "leave them out (the default)");
}

void check_split_flags(const Flags& flags) {
  flags.allow_one_of({"--save_nifti", "--no_nifti"});
  flags.allow_one_of({"--save_png", "--no_png"});
  if (flags.given("--split")) {
    if (flags.given("--resume") && !flags.given("--exp_name")) {
      throw InputError("--resume needs --exp_name, to find the earlier results");
    }
    if (flags.given("--points_space")) {
      throw InputError(
          "a split's points are in its config's space\n  use --set dataset.points_space=...");
    }
    return;
  }
  for (const char* name :
       {"--log_dir", "--exp_name", "--save_nifti", "--no_nifti", "--save_png", "--no_png"}) {
    if (flags.given(name)) {
      throw InputError(
          "{} goes with --split\n  leave it out; without --split, --out names the folder and "
          "--save the files",
          name);
    }
  }
}

/// Returns the preprocessing: see plan_split().
Preprocessing plan_requested_split(const SplitRequest& split, const Setting& config, int threads,
                                   PredictionPlan& plan) {
  const auto name = static_cast<SplitName>(position_among("--split", split.name, kSplitNames));
  plan.folder = run_folder_in(split.log_dir, split.exp_name) / "prediction";
  plan.saved.network_volumes = !split.no_nifti;
  plan.saved.network_slices = split.save_png;
  return plan_split(name, read_dataset_options(config), threads, plan);
}

}  // namespace

int run_predict(Flags& flags) {
  fs::path checkpoint_path;
  flags.require("--ckpt_path,-k", checkpoint_path,
                "a checkpoint or a run's folder, also DeepReg's");
  const PredictionFlags pair_flags(flags);
  SplitRequest split;
  declare_split_flags(flags, split);
  std::vector<std::string> config_files;
  std::vector<std::string> assignments;
  int batch_size = 1;
  flags.add("--config,--config_path,-c", config_files, "YAML files to lay over the model's config");
  flags.add("--set", assignments, "KEY=VALUE to lay over that, such as dataset.test.dir=scans");
  flags.add("--batch_size,-b", batch_size, "accepted from DeepReg's scripts; pairs run singly");
  Refinement refinement;
  flags.add("--refine", refinement.steps,
            "improve each field by this many steps of optimisation (default: as the model says)");
  flags.add("--refine_spacing", refinement.spacing_mm,
            "in mm, for --refine (default: the network's)");
  DeviceFlags devices;
  declare_device_flags(flags, devices);
  flags.parse(
      "predict -k logs/first --moving m.nii.gz --fixed f.nii.gz --out result\n"
      "predict -k logs/first --pairs pairs.csv --out results --gpu 0,1\n"
      "predict -k logs/first --split test --exp_name first");
  check_split_flags(flags);

  if (batch_size < 1) throw InputError("--batch_size is {}\n  expected at least 1", batch_size);
  if (batch_size > 1) log_info("--batch_size changes nothing: each replica takes a pair at a time");
  JobRequest request = to_job_request(devices);
  const bool is_split = flags.given("--split");
  PredictionPlan plan = is_split ? pair_flags.plan_for("--split") : pair_flags.plan();

  FoundCheckpoint checkpoint = open_any_checkpoint(checkpoint_path, Prefer::best);
  const fs::path checkpoint_file = checkpoint.path;
  Setting config = load_config(config_files, assignments, checkpoint.content.config);
  prefer_later_folders(checkpoint.content.config, config);
  const int threads = request.threads > 0 ? request.threads : cpu::available_cores();
  const Preprocessing preprocessing = is_split ? plan_requested_split(split, config, threads, plan)
                                               : read_dataset_options(config).preprocessing;
  const TrainedNetwork network(std::move(checkpoint), std::move(config), preprocessing);

  request.most_replicas = static_cast<int>(plan.pairs.size());
  request.precision = network.recipe.train.precision;
  request.deterministic = network.recipe.train.deterministic;
  Job job(request);
  if (job.writes()) log_info("model: {}", checkpoint_file.string());
  if (is_split && split.exp_name.empty() && job.local_replicas() < job.replicas()) {
    throw InputError("several processes need --exp_name, to agree on their folder");
  }
  const RegistrationMethod method =
      network.recipe.network.method.predicts_label
          ? conditional_method(network, job.precision(), plan, refinement)
          : network.method(job.precision(), refinement);
  DeepRegFiles deepreg(plan.folder.parent_path() / "test", plan.saved, preprocessing.label_ids);
  return predict_on_console(plan, method, job, is_split ? &deepreg : nullptr);
}

}  // namespace voxwarp
