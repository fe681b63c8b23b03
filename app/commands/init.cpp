// voxwarp init: looks at a folder of scans and prints a config that suits it.
#include <fmt/core.h>

#include "app/common_flags.h"
#include "app/program.h"

namespace voxwarp {

int run_init(Flags& flags) {
  std::filesystem::path folder;
  bool no_labels = false;
  SuggestOptions options;
  DeviceFlags devices;
  flags.require("DATA_DIR", folder, "the training scans, or a folder with train, valid and test");
  flags.add("--minutes", options.minutes, "how long train is to take on these devices");
  flags.add("--from", options.from, "a checkpoint or a run's folder, to fine-tune on these scans");
  flags.add("--no_labels", no_labels, "train on the images alone");
  flags.add("--any_contrast", options.any_contrast, "train for scans of any contrast");
  flags.add("--max_voxels", options.most_voxels,
            "the largest grid; larger scans get a coarser spacing");
  declare_device_flags(flags, devices);
  flags.parse(
      "voxwarp init scans > study.yaml\nvoxwarp init scans --minutes 30 --gpu 0 > "
      "study.yaml\nvoxwarp init scans --from model.safetensors --minutes 5 > study.yaml");
  options.uses_labels = !no_labels;
  options.devices = to_devices(devices);
  fmt::print("{}", Recipe::suggest(folder, options).yaml());
  return kExitDone;
}

}  // namespace voxwarp
