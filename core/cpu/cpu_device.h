#pragma once

#include <memory>

#include "core/device.h"

namespace voxwarp {

enum class CpuKernels {
  /// The fastest code for this processor.
  tuned,
  /// Only the functors that a GPU runs, in ascending order: what the tuned code is tested against.
  plain,
  /// The same in descending order, which exposes a functor that relies on the order.
  plain_reversed,
};

struct CpuOptions {
  /// Zero for all the cores that the process may use.
  int threads = 0;
  CpuKernels kernels = CpuKernels::tuned;
};

/// The device is current on the calling thread.
std::unique_ptr<Device> open_cpu(const CpuOptions& options = {});

/// `device` must be a CPU.
CpuKernels cpu_kernels(const Device& device);

/// Whether an op may replace its functor with a version from core/cpu.
inline bool runs_tuned_cpu_kernels(const Device& device) {
  return device.kind() == DeviceKind::cpu && cpu_kernels(device) == CpuKernels::tuned;
}

}  // namespace voxwarp
