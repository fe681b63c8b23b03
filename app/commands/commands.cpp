#include "app/commands/commands.h"

namespace voxwarp {

const std::vector<Command>& commands() {
  static const std::vector<Command> table = {};
  return table;
}

}  // namespace voxwarp
