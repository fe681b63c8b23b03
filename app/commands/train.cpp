#include "app/console/console.h"
#include "app/launch.h"
#include "app/program.h"
#include "app/training.h"

namespace voxwarp {
namespace {

void declare(Flags& flags, TrainFlags& to) {
  flags.add("--config,--config_path,-c", to.configs,
            "YAML files, merged in order; default: the checkpoint's config");
  flags.add("--set", to.assignments, "changes to the config, such as train.epochs=5");
  declare_training_device_flags(flags, to.devices);
  flags.add("--log_dir", to.log_dir, "the folder that holds the runs");
  flags.add("--exp_name,-l", to.exp_name, "the name of this run's folder; default: the time");
  flags.add("--max_epochs", to.max_epochs, "replaces train.epochs; -1 leaves it");
  flags.add("--seed", to.seed, "replaces train.seed");
  flags.add("--resume", to.resume, "continue the run --exp_name, or start it if there is none");
  flags.add("--ckpt_path,-k", to.ckpt_path, "continue from this checkpoint");
  flags.add("--init_from", to.init_from, "start from this checkpoint's weights");
  flags.add("--profile", to.profile, "after each epoch, show where a step's time went, by op");
}

}  // namespace

int run_train(Flags& flags) {
  TrainFlags given;
  declare(flags, given);
  flags.parse(
      "voxwarp train --config unpaired_labeled_ddf.yaml --gpu 0,1\n"
      "voxwarp train --config study.yaml --exp_name study --resume");
  const bool writes = launched_as().index == 0;
  if (!writes) hide_information();
  TrainingSession session(given, to_job_request(given.devices), build_name(), writes);
  const StopSignals signals;
  const int signal = session.run(StopSignals::received).stopped_by;
  return signal == 0 ? kExitDone : exit_stopped_by(signal);
}

}  // namespace voxwarp
