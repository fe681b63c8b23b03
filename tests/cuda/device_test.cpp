#include <rapidcheck.h>

#include <numeric>

#include "core/cuda/gpu_device.h"
#include "core/gpu/site_finder.h"
#include "core/launch.h"
#include "core/memory_pool.h"
#include "core/ops/arithmetic.h"
#include "core/ops/normalization.h"
#include "core/ops/normalization_kernel.h"
#include "core/tape.h"
#include "tests/cuda/simulated_test.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

using GpuDevice = test::SimulatedTest;

std::vector<float> counting_from(float first, Index count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST(Divisor, IsExactUpToTheLargestIndex) {
  constexpr Index kLargest = std::numeric_limits<Index>::max();
  EXPECT_TRUE(rc::check([](std::uint64_t any_divisor, std::uint64_t any_dividend, unsigned shift) {
    const auto divisor = static_cast<Index>(any_divisor >> (24 + shift % 40)) + 1;
    const auto dividend = static_cast<Index>(any_dividend >> 1);
    const Index multiple = dividend / divisor * divisor;
    for (const Index number : {dividend, multiple, std::max<Index>(multiple - 1, 0), kLargest}) {
      RC_ASSERT(gpu::Divisor(divisor).divide(number) == number / divisor);
    }
  }));
}

TEST(SiteFinder, AgreesWithDivisionBeyond32Bits) {
  const Shape domain{7, {517, 389, 301}, 33};
  const auto fields = [](const Site& s) {
    return std::tuple(s.element, s.voxel, s.n, s.i, s.j, s.k, s.c);
  };
  for (Index element = domain.elements() - 1; element >= 0; element -= 9'999'991) {
    ASSERT_EQ(fields(gpu::SiteFinder(domain)(element)), fields(Site::of(domain, element)));
  }
}

TEST_F(GpuDevice, ReducesInOneTwoAndMoreLaunches) {
  const auto device = open_card(1);
  for (const Extent extent : {Extent{1, 1, 1}, Extent{7, 5, 3}, Extent{61, 47, 29}}) {
    const Shape shape{2, extent, 3};
    const Tensor x = Tensor::from_host(*device, shape, counting_from(0, shape.elements()));
    const auto sums =
        reduce(*device, shape, kernels::SumValuesAndSquares<float>{x.data()}).to_host<double>();
    const Index voxels = extent.voxels();
    for (int group = 0; group < 6; ++group) {
      const Index first = shape.offset(group / 3, 0, 0, 0, group % 3);
      EXPECT_EQ(sums.at(2 * group), first * voxels + 3 * voxels * (voxels - 1) / 2);
    }
  }
}

// Eight channels go in packs, unless the view starts at an odd place.
TEST_F(GpuDevice, GivesTheSameBitsWithAndWithoutVectorLoads) {
  const auto device = open_card(0);
  const Shape shape{2, {9, 7, 5}, 8};
  const Shape channels = Shape::vector(8);
  const Tensor weight = Tensor::from_host(*device, channels, counting_from(-3, 8));
  for (const DType dtype : {DType::float32, DType::bfloat16}) {
    const Tensor aligned =
        cast(Tensor::from_host(*device, shape, counting_from(-999, shape.elements())), dtype);
    const Tensor odd = aligned.like(shape.with_batch(3)).view(1, shape);
    odd.copy_from(aligned);
    const auto output_and_gradient = [&](const Tensor& values) {
      Tape tape;
      const Tensor x = with_gradient(values);
      const Tensor y = add_bias(instance_norm(x, {weight, weight, 1e-5F, x, Rectifier::relu()}),
                                weight, Rectifier::leaky(0.2F));
      tape.backward(y, values);
      return std::pair(cast(y, DType::float32).to_host(),
                       cast(x.gradient_slot()->take(), DType::float32).to_host());
    };
    const long before = simulated::counts().threads;
    const auto packed = output_and_gradient(aligned);
    const long between = simulated::counts().threads;
    EXPECT_TRUE(output_and_gradient(odd) == packed);
    EXPECT_LT(between - before, simulated::counts().threads - between);
  }
}

// The pool hands the same memory to each upload while the kernels that read the last are queued,
// and the sizes run from a fraction of a staging buffer to several.
TEST_F(GpuDevice, KeepsUploadsInOrderWithTheWork) {
  const auto device = open_card(0);
  std::vector<Tensor> doubled;
  for (int count = 3; count < 1'000'000; count = count * 5 / 2) {
    const Tensor x = Tensor::from_host(*device, Shape::vector(count),
                                       counting_from(static_cast<float>(count), count));
    doubled.push_back(scale(scale(x, 2), 0.5F));
  }
  for (const Tensor& x : doubled) {
    ASSERT_TRUE(x.to_host() == counting_from(static_cast<float>(x.channels()), x.channels()));
  }
}

class GivesUpOneWait final : public gpu::WaitObserver {
 public:
  explicit GivesUpOneWait(int waits_before) : waits_before_(waits_before) {}
  void still_waiting(Seconds) override {
    if (waits_before_-- == 0) throw RunError("another replica has failed");
  }
  void all_work_done() override {}

 private:
  int waits_before_;
};

// Whichever wait is given up, the caller may free its memory as soon as the call has ended.
TEST_F(GpuDevice, WritesNothingToTheHostOnceADownloadHasEnded) {
  const auto device = open_card(0);
  int given_up = 0;
  for (int waits_before = 0; waits_before < 4; ++waits_before) {
    const Tensor x = filled(*device, Shape{}, 3);
    GivesUpOneWait observer(waits_before);
    gpu::GpuDevice::of(*device).set_wait_observer(&observer);
    float host = 0;
    try {
      device->download(&host, x.raw(), sizeof host);
      EXPECT_EQ(host, 3);
    } catch (const RunError&) {
      ++given_up;
    }
    gpu::GpuDevice::of(*device).set_wait_observer(nullptr);
    host = -1;
    device->synchronize();
    EXPECT_EQ(host, -1) << "after " << waits_before << " waits";
  }
  EXPECT_GT(given_up, 0);
}

TEST_F(GpuDevice, TakesMemoryOnDemand) {
  const long before = simulated::counts().allocations;
  const auto device = open_card(0);
  EXPECT_EQ(simulated::counts().allocations, before);
  const Tensor small = Tensor::zeros(*device, Shape::vector(10));
  EXPECT_LT(device->memory().use().reserved, machine.memory_bytes / 100);
}

TEST_F(GpuDevice, GivesBackIdleMemoryOnlyAfterItsWorkIsDone) {
  machine.memory_bytes = 8 << 20;
  const auto device = open_card(0);
  const Tensor kept = [&] {
    const Tensor large = filled(*device, Shape::vector(1 << 20), 3);
    Tensor one = large.like(Shape{});
    one.copy_from(large.view(5, Shape{}));
    return one;
  }();
  const Tensor larger = filled(*device, Shape::vector(3 << 19), 4);
  EXPECT_EQ(kept.to_host()[0], 3);
}

TEST_F(GpuDevice, SaysHowMuchMemoryWasNeeded) {
  const auto device = open_card(2);
  EXPECT_TRUE(
      test::fails_with<OutOfMemory>([&] { Tensor::zeros(*device, Shape::vector(100 << 20)); },
                                    {"GPU 2 (256 MiB in all, 256 MiB free)", "needed 400 MiB"}));
}

}  // namespace
}  // namespace voxwarp
