#include "app/commands/commands.h"

namespace voxwarp {

const std::vector<Command>& commands() {
  static const std::vector<Command> table = {
      {"train", "trains a registration network, or resumes a run", run_train},
      {"predict", "registers scans with a trained network", run_predict},
      {"register", "registers scans by optimisation, with no network", run_register},
      {"warp", "applies a transform to an image, a label or points", run_warp},
      {"vis", "draws slices and warps as GIF, PNG or JPEG", run_vis},
      {"init", "prints a config that suits a folder of scans", run_init},
      {"check", "audits a config and its data, and estimates memory", run_check},
      {"bench", "times training steps on made-up pairs", run_bench},
      {"devices", "describes the driver and the GPUs, and tests them", run_devices},
  };
  return table;
}

}  // namespace voxwarp
