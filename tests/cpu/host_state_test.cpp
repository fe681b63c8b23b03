// A program that links the library finds its threads as it left them.
#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <thread>

#include "core/cpu/cpu_device.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/ops/convolution.h"
#include "core/ops/losses/correlation.h"
#include "core/parallel/job.h"
#include "tests/support/gradients.h"

#ifdef __x86_64__
#include <pmmintrin.h>

namespace voxwarp::test {
namespace {

constexpr Shape kImage{1, {23, 18, 17}, 1};

/// MXCSR, without the flags that any arithmetic raises.
unsigned float_mode() { return _mm_getcsr() & ~_MM_EXCEPT_MASK; }

std::vector<unsigned> float_modes_of_openmp() {
  std::vector<unsigned> modes(omp_get_max_threads());
#pragma omp parallel
  modes[omp_get_thread_num()] = float_mode();
  return modes;
}

ForwardAndBack compute(Device& device) {
  const auto loss = [](const Tensors& x) { return lncc(x[2], convolve(x[0], x[1], {}), {}); };
  return run_forward_and_back(
      {loss, {noise(kImage, 1), noise({1, Extent::cube(3), 1}, 2)}, {noise(kImage, 3)}}, device);
}

// Each case has a new thread, and so a new OpenMP team. The plain kernels convolve with oneDNN.
TEST(HostThread, KeepsItsFloatModeAndItsOpenMpTeam) {
  for (const bool flushes : {false, true}) {
    for (const int threads : {1, 2, 5}) {
      const std::jthread host([=] {
        _MM_SET_FLUSH_ZERO_MODE(flushes ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
        omp_set_num_threads(3);
        const unsigned before = float_mode();
        for (const CpuKernels kernels : {CpuKernels::plain, CpuKernels::tuned}) {
          compute(*open_cpu({threads, kernels}));
          Job({.cpu_replicas = 1, .threads = threads}).run([](Device& device, ReplicaGroup&) {
            compute(device);
          });
          EXPECT_THROW(cpu::parallel_for(9, 1, [](Index, Index) { throw RunError("stop"); }),
                       RunError);
          EXPECT_EQ(float_mode(), before);
          EXPECT_EQ(omp_get_max_threads(), 3);
          for (const unsigned mode : float_modes_of_openmp()) EXPECT_EQ(mode | before, before);
        }
      });
    }
  }
}

TEST(HostThread, LendsOneDnnATeamThatFlushesDenormals) {
  const std::jthread host([] {
    omp_set_num_threads(3);
    ASSERT_EQ(float_modes_of_openmp()[2] & _MM_FLUSH_ZERO_MASK, 0);
    const auto device = open_cpu({3, CpuKernels::plain});
    const Sample tiny{kImage.with_channels(16),
                      std::vector(16 * kImage.elements(), std::numeric_limits<float>::min())};
    const Sample weights = noise({16, Extent::cube(3), 16}, 1, 1e-4, 1e-3);
    const std::vector<float> sums = convolve(tiny.on(*device), weights.on(*device), {}).to_host();
    EXPECT_TRUE(std::ranges::all_of(sums, [](float sum) { return std::bit_cast<int>(sum) == 0; }));
  });
}

TEST(HostThread, GetsTheSameBitsBesideAnother) {
  for (const CpuKernels kernels : {CpuKernels::plain, CpuKernels::tuned}) {
    std::vector<ForwardAndBack> results(2);
    {
      const std::jthread other([&] { results[0] = compute(*open_cpu({1, kernels})); });
      results[1] = compute(*open_cpu({2, kernels}));
    }
    EXPECT_TRUE(agree(results[0], compute(*open_cpu({1, kernels})), 0));
    EXPECT_TRUE(agree(results[1], compute(*open_cpu({2, kernels})), 0));
  }
}

}  // namespace
}  // namespace voxwarp::test
#endif
