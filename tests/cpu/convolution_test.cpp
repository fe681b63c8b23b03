#include <gtest/gtest.h>

#include "core/cpu/cpu_device.h"
#include "core/random.h"
#include "tests/cpu/convolution_check.h"

namespace voxwarp::test {
namespace {

class CpuConvolution : public testing::TestWithParam<CpuKernels> {
 protected:
  void check(const ConvolutionProblem& problem) {
    expect_matches_definition(*device_, device_->convolver(), problem);
  }

 private:
  std::unique_ptr<Device> device_ = open_cpu({.threads = 3, .kernels = GetParam()});
};

TEST_P(CpuConvolution, EveryWindowAndStride) {
  for (const int window : {1, 2, 3, 5, 7}) {
    for (const int stride : {1, 2}) check(same_padded(2, {9, 6, 5}, 3, 5, window, stride));
  }
}

TEST_P(CpuConvolution, ExtentsSmallerThanTheWindow) {
  for (const int window : {1, 2, 3, 7}) {
    for (const int stride : {1, 2}) {
      check(same_padded(1, {1, 1, 1}, 1, 1, window, stride));
      check(same_padded(2, {2, 1, 3}, 16, 16, window, stride));
    }
  }
}

TEST_P(CpuConvolution, WindowAsLargeAsTheInput) {
  check({.input = {3, {3, 4, 5}, 24}, .output = Shape::per_sample(3, 12), .window = {3, 4, 5}});
}

TEST_P(CpuConvolution, RandomShapesAndPadding) {
  RandomStream random({.purpose = "shapes"});
  const auto between = [&](int low, int high) {
    return low + static_cast<int>(random.below(high - low + 1));
  };
  for (int trial = 0; trial < 60; ++trial) {
    const int window = between(1, 4);
    ConvolutionProblem problem =
        same_padded(between(1, 2), {between(1, 11), between(1, 7), between(1, 6)}, between(1, 20),
                    between(1, 20), window, between(1, 2));
    for (int axis = 0; axis < 3; ++axis) problem.pad_before[axis] = between(0, window - 1);
    check(problem);
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, CpuConvolution,
                         testing::Values(CpuKernels::tuned, CpuKernels::plain));

}  // namespace
}  // namespace voxwarp::test
