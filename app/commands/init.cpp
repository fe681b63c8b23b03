// voxwarp init: looks at a folder of scans and prints a config that suits it.
#include "app/common_flags.h"
#include "app/program.h"
#include "core/error.h"
#include "engine/inspection/inspection.h"

namespace voxwarp {

int run_init(Flags& flags) {
  constexpr int kLeastVoxels = 16 * 16 * 16;
  std::filesystem::path folder;
  std::optional<int> max_voxels;
  bool no_labels = false;
  InitRequest request;
  DeviceFlags devices;
  flags.require("DATA_DIR", folder, "the training scans, or a folder with train, valid and test");
  flags.add("--minutes", request.minutes, "how long train is to take on these devices");
  flags.add("--no_labels", no_labels, "train on the images alone");
  flags.add("--any_contrast", request.study.any_contrast, "train for scans of any contrast");
  flags.add("--max_voxels", max_voxels, "the largest grid; larger scans get a coarser spacing");
  declare_device_flags(flags, devices);
  flags.parse(
      "voxwarp init scans > study.yaml\nvoxwarp init scans --minutes 30 --gpu 0 > study.yaml");
  if (max_voxels.value_or(kLeastVoxels) < kLeastVoxels)
    throw InputError("--max_voxels {}: expected at least {}", *max_voxels, kLeastVoxels);
  if (request.minutes.value_or(1) <= 0)
    throw InputError("--minutes {}: expected more than 0", *request.minutes);
  request.study.uses_labels = !no_labels;
  request.most_voxels = max_voxels;
  request.devices = to_job_request(devices);
  fmt::print("{}", suggest_config(folder, request));
  return kExitDone;
}

}  // namespace voxwarp
