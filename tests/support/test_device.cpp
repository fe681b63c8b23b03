#include "tests/support/test_device.h"

#include <cstdlib>
#include <string_view>

#include "core/cpu/cpu_device.h"
#include "core/cuda/gpu.h"
#include "core/error.h"

namespace voxwarp::test {

std::unique_ptr<Device> open_test_device(Precision precision) {
  const char* variable = std::getenv("VOXWARP_TEST_DEVICE");
  const std::string_view name = variable == nullptr ? "cpu" : variable;
  if (name == "cpu") return open_cpu();
  if (name == "plain") return open_plain_cpu();
  if (name == "reversed") return open_cpu({.kernels = CpuKernels::plain_reversed});
  if (name == "gpu") return gpu::open(gpu::visible_cards().front(), {.precision = precision});
  throw InputError("VOXWARP_TEST_DEVICE is {}: expected cpu, plain, reversed or gpu", name);
}

std::unique_ptr<Device> open_plain_cpu() { return open_cpu({.kernels = CpuKernels::plain}); }

}  // namespace voxwarp::test
