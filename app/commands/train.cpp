// voxwarp train
#include "app/common_flags.h"
#include "app/launch.h"
#include "app/program.h"
#include "workflow/console/console.h"
#include "workflow/console/on_console.h"

namespace voxwarp {

int run_train(Flags& flags) {
  std::vector<std::string> configs;
  std::vector<std::string> assignments;
  DeviceFlags devices;
  std::filesystem::path log_dir = "logs";
  std::string exp_name;
  RunOptions options;
  flags.add("--config,--config_path,-c", configs,
            "YAML files, merged in order; default: the checkpoint's config");
  flags.add("--set", assignments, "changes to the config, such as train.epochs=5");
  declare_training_device_flags(flags, devices);
  flags.add("--log_dir", log_dir, "the folder that holds the runs");
  flags.add("--exp_name,-l", exp_name, "the name of this run's folder; default: the time");
  flags.add("--max_epochs", options.max_epochs, "replaces train.epochs; -1 leaves it");
  flags.add("--seed", options.seed, "replaces train.seed");
  flags.add("--fold", options.fold, "such as 2/5: validate on that part of the training data");
  flags.add("--resume", options.resume,
            "continue the run --exp_name, or start it if there is none");
  flags.add("--ckpt_path,-k", options.ckpt_path, "continue from this checkpoint");
  flags.add("--init_from", options.init_from, "start from this checkpoint's weights");
  flags.add("--profile", options.profile, "after each epoch, show where a step's time went, by op");
  flags.parse(
      "voxwarp train --config unpaired_labeled_ddf.yaml --gpu 0,1\n"
      "voxwarp train --config study.yaml --exp_name study --resume\n"
      "voxwarp train --config study.yaml --exp_name fold2 --fold 2/5");
  if (!host().writes) hide_information();
  if (options.max_epochs == -1) options.max_epochs.reset();
  options.devices = to_devices(devices);
  options.folder = run_folder_in(log_dir, exp_name, options.resume);
  Recipe recipe = Recipe::load(configs);
  for (const std::string& assignment : assignments) recipe = recipe.with(assignment);

  Training training(recipe, options);
  const StopSignals signals;
  host().pending_signal = StopSignals::received;
  const TrainingOutcome outcome = train_on_console(training, options.folder);
  return outcome.was_stopped ? exit_stopped_by(outcome.signal) : kExitDone;
}

}  // namespace voxwarp
