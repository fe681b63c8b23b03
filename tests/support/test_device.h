#pragma once

#include <memory>

#include "core/device.h"
#include "core/dtype.h"

namespace voxwarp::test {

/// The device that VOXWARP_TEST_DEVICE names: cpu (the default), plain, reversed (see CpuKernels)
/// or gpu. Asking for a GPU where there is none fails the test.
std::unique_ptr<Device> open_test_device(Precision precision = Precision::float32);

/// The functors alone, in order: what every other device is compared with.
std::unique_ptr<Device> open_plain_cpu();

}  // namespace voxwarp::test
