// Runs a kernel (core/kernel.h) on whichever device holds the data.
#pragma once

#include "core/cpu/launcher.h"
#include "core/device.h"
#include "core/kernel.h"
#include "core/tensor.h"

namespace voxwarp {

/// Calls `kernel` once for every element of `domain`.
template <class Kernel>
void launch(Device& device, const Shape& domain, const Kernel& kernel) {
  if (device.kind() == DeviceKind::gpu) return gpu::launch(device, domain, kernel);
  cpu::launch(device, domain, kernel);
}

/// Adds up the N terms of `kernel` over the voxels of `domain`, for each sample and channel. The
/// result is float64, with term t of sample n and channel c at (n * channels + c) * N + t. The
/// order of the additions depends only on the kind of device and the shape of one sample.
template <class Kernel>
Tensor reduce(Device& device, const Shape& domain, const Kernel& kernel) {
  Tensor sums = Tensor::uninitialised(
      device, Shape::per_sample(domain.batch, domain.channels * SumsOf<Kernel>::kCount),
      DType::float64);
  if (device.kind() == DeviceKind::gpu) {
    gpu::reduce(device, domain, kernel, sums.data<double>());
  } else {
    cpu::reduce(device, domain, kernel, sums.data<double>());
  }
  return sums;
}

}  // namespace voxwarp
