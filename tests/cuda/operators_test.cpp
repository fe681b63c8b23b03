// What voxwarp.torch runs on a card. tests/python holds the CPU's results against PyTorch.
#include "models/operators.h"

#include <cmath>

#include "core/cuda/gpu_device.h"
#include "core/tensor.h"
#include "tests/cuda/simulated_test.h"
#include "tests/support/test_device.h"

namespace voxwarp {
namespace {

using Operators = test::SimulatedTest;

/// Contiguous, as PyTorch has it.
struct HeldArray {
  HeldArray(Device& device, const std::array<int, 5>& sizes, int seed) : array{.sizes = sizes} {
    Index count = 1;
    for (int axis = 4; axis >= 0; --axis)
      array.strides[axis] = std::exchange(count, count * sizes[axis]);
    std::vector<float> values(count);
    for (Index n = 0; n < count; ++n)
      values[n] = static_cast<float>(0.5 + 0.5 * std::sin(seed + 1.7 * static_cast<double>(n * n)));
    memory = Tensor::from_host(device, Shape::vector(static_cast<int>(count)), values);
    array.data = memory.data();
  }

  ForeignArray array;
  Tensor memory;
};

struct Case {
  Operator op;
  std::vector<int> channels;
  /// Zero for a loss.
  int result_channels;
};

/// The result and the gradients, in memory of `owner`, which also waits for them.
std::vector<float> outputs_of(const Case& one, Device& owner, Device& worker) {
  const auto sizes = [](int channels) {
    return channels == 0 ? std::array{2, 1, 1, 1, 1} : std::array{2, channels, 7, 9, 6};
  };
  std::vector<HeldArray> held;
  OperatorCall call{one.op};
  for (const int channels : one.channels)
    call.arguments.push_back(
        held.emplace_back(owner, sizes(channels), static_cast<int>(held.size())).array);
  const HeldArray result(owner, sizes(one.result_channels), 5);
  evaluate(call, result.array, worker);
  std::vector<float> all = result.memory.to_host();
  for (int argument = 0; argument < std::ssize(held); ++argument) {
    const HeldArray gradient(owner, sizes(one.channels[argument]), 6);
    differentiate(call, argument, result.array, gradient.array, worker);
    std::ranges::copy(gradient.memory.to_host(), std::back_inserter(all));
  }
  return all;
}

TEST_F(Operators, FreeingAnotherCardsMemoryLeavesTheCurrentCard) {
  auto other = open_card(1);
  const auto own = open_card(2);
  {
    const gpu::CurrentCardGuard guard;
    other.reset();
  }
  int current = 0;
  ASSERT_EQ(cudaGetDevice(&current), cudaSuccess);
  EXPECT_EQ(current, 2);
}

TEST_F(Operators, RunOnTheCallersStreamAndAgreeWithTheCpu) {
  const auto cpu = test::open_plain_cpu();
  const auto caller = open_card(1);
  const auto guest =
      gpu::open_on_stream(gpu::visible_cards()[1], gpu::GpuDevice::of(*caller).stream());
  for (const Case& one : std::vector<Case>{{operators::Warp{}, {2, 3}, 2},
                                           {operators::Integrate{3}, {3}, 3},
                                           {operators::Compose{}, {3, 3}, 3},
                                           {ImageLoss(loss::Lncc{.kernel_size = 3}), {1, 1}, 0},
                                           {Regularization(loss::Bending{}), {3}, 0}}) {
    const std::vector<float> expected = outputs_of(one, *cpu, *cpu);
    const std::vector<float> found = outputs_of(one, *caller, *guest);
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t n = 0; n < found.size(); ++n)
      ASSERT_NEAR(found[n], expected[n], 1e-5) << one.op.index();
  }
}

}  // namespace
}  // namespace voxwarp
