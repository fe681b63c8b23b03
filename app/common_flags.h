// The flags that several commands share: the config, and where to compute.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "app/flags.h"
#include "core/config/setting.h"
#include "core/parallel/job.h"

namespace voxwarp {

/// What --config and --set make of `base`. A name that is no file may be a shipped config's, and
/// DeepReg's older layout is translated.
Setting load_config(const std::vector<std::string>& names,
                    const std::vector<std::string>& assignments = {},
                    Setting base = Setting::map());

/// share/voxwarp/configs beside the program's bin/, in a build tree, install prefix or bundle.
std::filesystem::path shipped_config_folder();

/// The flags that say where a command computes, as the user gave them.
struct DeviceFlags {
  /// --gpu, -g: "0,1", or "" for the CPU.
  std::optional<std::string> gpu;
  /// --replicas: on the CPU.
  std::optional<int> replicas;
  /// --num_workers: threads; zero or less for all the cores.
  int num_workers = 0;
  /// --replica_timeout: the seconds that a replica waits for the others.
  double replica_timeout = Timeouts{}.collective.count();
  /// --gpu_allow_growth, -gr: DeepReg's. Whatever it says, GPU memory grows on demand.
  std::string gpu_allow_growth;
};

void declare_device_flags(Flags& flags, DeviceFlags& devices);

/// Throws InputError. The caller adds what its config says: precision, determinism and the most
/// replicas that it has work for.
JobRequest to_job_request(const DeviceFlags& flags);

}  // namespace voxwarp
