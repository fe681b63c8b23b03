// The sampler of whole scans; its kernels state the formulas. It has no gradient, and takes
// addresses in the device's memory rather than tensors, so that the CPU reads a scan where it lies.
#pragma once

#include "core/ops/resample_kernel.h"

namespace voxwarp {

/// Each fills an output of `extent`.
void resample(Device& device, Extent extent, const kernels::Resample& kernel);
void resample(Device& device, Extent extent, const kernels::ChainDisplacement& kernel);

}  // namespace voxwarp
