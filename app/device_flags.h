#pragma once

#include <optional>
#include <string>

#include "app/flags.h"
#include "core/parallel/job.h"

namespace voxwarp {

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
