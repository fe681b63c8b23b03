// voxwarp init: looks at a folder of scans and prints a config that suits it.
#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "engine/inspection/inspection.h"

namespace voxwarp {

int run_init(Flags& flags) {
  constexpr int kLeastVoxels = 16 * 16 * 16;
  std::filesystem::path folder;
  int max_voxels = 128 * 128 * 128;
  flags.require("DATA_DIR", folder, "the training scans, or a folder with train, valid and test");
  flags.add("--max_voxels", max_voxels, "the largest grid; larger scans get a coarser spacing");
  flags.parse("voxwarp init scans > study.yaml");
  if (max_voxels < kLeastVoxels) {
    throw InputError("--max_voxels {}: expected at least {}", max_voxels, kLeastVoxels);
  }
  fmt::print("{}", suggest_config(folder, max_voxels, cpu::available_cores()));
  return kExitDone;
}

}  // namespace voxwarp
