#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>

#include "core/cpu/cpu_device.h"
#include "core/gpu/trials.h"
#include "core/launch.h"
#include "core/memory_pool.h"
#include "core/ops/activation_kernel.h"
#include "core/ops/arithmetic.h"
#include "core/ops/losses/correlation.h"
#include "core/ops/normalization.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

/// Each tensor is an allocation of its own, of exactly its size.
class HostCard final : public gpu::Accelerator, private MemorySource {
 public:
  ~HostCard() override {
    drop_small_kernels();
    clear_cache();
  }

  std::string name() const override { return "the host"; }
  void make_current() override {}
  MemoryPool& memory() override { return pool_; }
  Convolver& convolver() override { throw std::logic_error("no convolutions"); }
  void upload(void* destination, const void* host, std::size_t bytes) override {
    copy(destination, host, bytes);
  }
  void download(void* host, const void* source, std::size_t bytes) override {
    copy(host, source, bytes);
  }
  void copy(void* destination, const void* source, std::size_t bytes) override {
    flush();
    std::memmove(destination, source, bytes);
  }
  void synchronize() override { flush(); }

 private:
  void fill_with_zeros(void* destination, std::size_t bytes) override {
    std::memset(destination, 0, bytes);
  }
  std::byte* reserve(std::size_t bytes) override {
    return static_cast<std::byte*>(std::memset(std::malloc(bytes), 0xff, bytes));
  }
  void release(std::byte* segment, std::size_t) noexcept override {
    flush();
    std::free(segment);
  }
  std::string describe() const override { return name(); }

  MemoryPool pool_{*this, MemoryPool::kUnpooled};
};

class TunedKernels : public testing::TestWithParam<std::pair<Shape, Precision>> {};

TEST_P(TunedKernels, AgreeWithThePlainOnes) {
  HostCard card;
  const test::CapturedLog log;
  gpu::check_tuned_kernels(card, GetParam().second, GetParam().first);
  EXPECT_EQ(log.text(), "");
}

INSTANTIATE_TEST_SUITE_P(
    Shapes, TunedKernels,
    testing::Values(std::pair{Shape{2, {35, 9, 3}, 1}, Precision::float32},
                    std::pair{Shape{1, {7, 19, 1}, 1}, Precision::mixed_bfloat16},
                    std::pair{Shape{1, {1, 5, 11}, 1}, Precision::mixed_float16}));

TEST(BlockSums, CountEachVoxelOnceForAnyNumberOfChannels) {
  HostCard card;
  for (const int channels : {1, 3, 8, 100, 259, 1028}) {
    const Shape shape{2, {channels > 8 ? 3 : 71, 5, channels > 8 ? 1 : 7}, channels};
    std::vector<float> values(shape.elements());
    std::vector<double> expected(Index{shape.batch} * channels);
    for (Index e = 0; e < shape.elements(); ++e) {
      values[e] = static_cast<float>(e % 251);
      expected[e / shape.sample_elements() * channels + e % channels] += values[e];
    }
    const Tensor x = Tensor::from_host(card, shape, values);
    EXPECT_EQ(reduce(card, shape, kernels::SumValues<float>{x.data()}).to_host<double>(), expected)
        << channels;
  }
}

TEST(BlockSums, KeepTheVarianceOfAChannelFarFromZero) {
  HostCard card;
  const Shape shape{1, {20, 10, 10}, 1};
  std::vector<float> values(shape.elements());
  for (std::size_t e = 0; e < values.size(); ++e) values[e] = e % 2 == 0 ? 9999 : 10001;
  const Tensor one = filled(card, {}, 1);
  const Tensor normalised =
      instance_norm(Tensor::from_host(card, shape, values), {one, filled(card, {}, 0), 0});
  EXPECT_NEAR(normalised.to_host()[1], 1, 1e-5);
}

TEST(WindowTiles, AgreeWithTheCpuForEveryReach) {
  HostCard card;
  for (const int taps : {1, 3, 15, 17}) {
    const gpu::Trial trial{"lncc", [&](gpu::TrialInputs& make) {
                             const Shape shape{1, {33, 9, 2}, 1};
                             const Tensor fixed = make.constant(shape);
                             return lncc(fixed, make.variable(shape),
                                         {std::vector<double>(taps, 1)});
                           }};
    EXPECT_LT(gpu::relative_error(
                  run_trial(trial, card, DType::float32),
                  run_trial(trial, *open_cpu({.kernels = CpuKernels::plain}), DType::float32)),
              1e-4)
        << taps;
  }
}

}  // namespace
}  // namespace voxwarp
