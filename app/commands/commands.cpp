#include "app/commands/commands.h"

namespace voxwarp {

const std::vector<Command>& commands() {
  static const std::vector<Command> table = {
      {"devices", "describes the driver and the GPUs, and tests them", run_devices},
  };
  return table;
}

}  // namespace voxwarp
