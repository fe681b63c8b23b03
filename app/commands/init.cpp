// voxwarp init: looks at a folder of scans and prints a config that suits it.
#include "app/commands/commands.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "engine/inspection/suggested_config.h"

namespace voxwarp {

int run_init(Flags& flags) {
  constexpr int kLeastVoxels = 16 * 16 * 16;
  SuggestionOptions options{.threads = cpu::available_cores()};
  std::filesystem::path folder;
  int max_voxels = static_cast<int>(options.most_voxels);
  flags.require("DATA_DIR", folder, "the training scans, or a folder with train, valid and test");
  flags.add("--max_voxels", max_voxels, "the largest grid; larger scans get a coarser spacing");
  if (!flags.parse("voxwarp init scans > study.yaml")) return kExitDone;
  if (max_voxels < kLeastVoxels) {
    throw InputError("--max_voxels {}: expected at least {}", max_voxels, kLeastVoxels);
  }
  options.most_voxels = max_voxels;
  fmt::print("{}", suggest_config(folder, options));
  return kExitDone;
}

}  // namespace voxwarp
