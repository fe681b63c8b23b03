#include "app/commands/commands.h"

namespace voxwarp {

const std::vector<Command>& commands() {
  static const std::vector<Command> table = {
      {"predict", "registers scans with a trained network", run_predict},
      {"warp", "applies a transform to an image, a label or points", run_warp},
      {"vis", "draws slices and warps as GIF, PNG or JPEG", run_vis},
      {"devices", "describes the driver and the GPUs, and tests them", run_devices},
  };
  return table;
}

}  // namespace voxwarp
