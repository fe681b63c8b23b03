// What a step keeps in memory, and where a profile says that its time went.
#include <gtest/gtest.h>

#include <map>

#include "core/cpu/cpu_device.h"
#include "core/memory_pool.h"
#include "core/ops/convolution.h"
#include "core/ops/normalization.h"
#include "core/ops/warp.h"
#include "core/profile.h"
#include "core/tape.h"
#include "tests/support/gradients.h"

namespace voxwarp::test {
namespace {

constexpr Shape kFeatures{1, {21, 18, 15}, 8};
constexpr int kLayers = 5;

Tensor normalise(Tensor x, const Tensor& per_channel) {
  return instance_norm(std::move(x), {per_channel, per_channel, 1e-5F, {}, Rectifier::relu()});
}

Differentiable layers(bool hide_origins) {
  const auto function = [=](const Tensors& in) {
    Tensor x = in[0];
    for (int layer = 0; layer < kLayers; ++layer) {
      x = normalise(convolve(x, in[1]), in[2]);
      if (hide_origins) x.gradient_slot()->recompute = nullptr;
    }
    return x;
  };
  return {function,
          {noise(kFeatures, 1), noise({8, Extent::cube(3), 8}, 2), noise(Shape::vector(8), 3)}};
}

TEST(SavedInput, LeavesOneTensorForEachLayer) {
  const auto device = open_cpu({1});
  const Differentiable subject = layers(false);
  Tensors inputs;
  for (const Sample& input : subject.inputs) inputs.push_back(with_gradient(input.on(*device)));
  const std::size_t before = device->memory().use().in_use;
  const Tape tape;
  const Tensor out = subject.function(inputs);
  EXPECT_EQ((device->memory().use().in_use - before) / out.bytes(), kLayers + 1);
}

TEST(SavedInput, GivesTheBitsOfKeepingIt) {
  const auto device = open_cpu({2});
  EXPECT_TRUE(agree(run_forward_and_back(layers(false), *device),
                    run_forward_and_back(layers(true), *device), 0));
}

TEST(InPlace, OnlyOverwritesWhatNothingElseHolds) {
  const auto device = open_cpu({1});
  const Sample values = noise(kFeatures, 1);
  const Tensor per_channel = noise(Shape::vector(8), 2).on(*device);
  Tensor x = values.on(*device);
  const std::vector<float> wanted = add_bias(normalise(x, per_channel), per_channel).to_host();
  EXPECT_EQ(add_bias(x, per_channel).shape(), kFeatures);
  EXPECT_EQ(x.to_host(), values.values);

  const void* place = x.raw();
  const Tensor out = add_bias(normalise(std::move(x), per_channel), per_channel);
  EXPECT_EQ(out.raw(), place);
  EXPECT_EQ(out.to_host(), wanted);
}

TEST(OpProfile, TimesTheOutermostOpsInBothDirections) {
  const auto device = open_cpu({1});
  const auto function = [](const Tensors& in) { return integrate(convolve(in[0], in[1]), 2); };
  const Differentiable subject{function, {noise(kFeatures, 1), noise({3, Extent::cube(3), 8}, 2)}};
  OpTimes times;
  {
    const OpProfile profile(*device, times);
    run_forward_and_back(subject, *device);
  }
  const OpTimes stopped = times;
  run_forward_and_back(subject, *device);
  EXPECT_EQ(describe(times, 1), describe(stopped, 1));

  std::map<std::string_view, OpTimes::Op> ops;
  double seconds = 0;
  for (const OpTimes::Op& op : times.ops) {
    ops[op.name] = op;
    seconds += op.seconds();
  }
  EXPECT_FALSE(ops.contains("warp"));
  for (const char* name : {"convolution", "composing fields"}) {
    EXPECT_GT(ops[name].forward_seconds, 0) << name;
    EXPECT_GT(ops[name].backward_seconds, 0) << name;
  }
  EXPECT_LT(seconds, times.seconds);
  EXPECT_GE(times.ops[0].seconds(), times.ops[1].seconds());
}

TEST(OpProfile, IsDescribedForEachStep) {
  EXPECT_EQ(voxwarp::describe({{{"warp", 0.002, 0.004}}, 0.008}, 2),
            "milliseconds a step      forward  backward      both   share\n"
            "warp                        1.00      2.00      3.00   75.0%\n"
            "other                                           1.00   25.0%\n"
            "total                                           4.00  100.0%");
}

}  // namespace
}  // namespace voxwarp::test
