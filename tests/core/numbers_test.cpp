// Seeded properties of the small numeric pieces.
#include <gtest/gtest.h>

#include <cmath>

#include "core/float16.h"
#include "core/host_array.h"
#include "core/ops/axis_map.h"
#include "core/parallel/replica_group.h"
#include "core/random.h"
#include "tests/support/gradients.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

template <class Half>
float rounded(float value) {
  return static_cast<float>(Half(value));
}

Extent random_extent(RandomStream& random) {
  const auto size = [&] { return 1 + static_cast<int>(random.below(20)); };
  return {size(), size(), size()};
}

TEST(SixteenBits, RoundToTheNearestEvenAndKeepSpecialValues) {
  EXPECT_EQ(rounded<Float16>(2049), 2048);
  EXPECT_EQ(rounded<Float16>(2051), 2052);
  EXPECT_EQ(rounded<Float16>(65519), 65504);
  EXPECT_EQ(rounded<Float16>(65520), INFINITY);
  EXPECT_EQ(rounded<Float16>(-0x1.8p-24F), -0x1p-23F);
  EXPECT_EQ(rounded<BFloat16>(257), 256);
  EXPECT_EQ(rounded<BFloat16>(259), 260);
  EXPECT_TRUE(std::isnan(rounded<Float16>(NAN)));
  EXPECT_TRUE(std::isnan(rounded<BFloat16>(NAN)));
  for (const float value : noise(Shape::vector(10000), 1, 1e-3, 1e3).values) {
    EXPECT_LE(std::abs(rounded<Float16>(value) - value), value * 0x1p-11F);
    EXPECT_LE(std::abs(rounded<BFloat16>(value) - value), value * 0x1p-8F);
  }
}

TEST(RandomStream, DependsOnEveryPartOfItsKeyAndNothingElse) {
  const auto first = [](const RandomKey& key) { return RandomStream(key).bits(); };
  EXPECT_EQ(first({1, 2, 3, "a"}), first({1, 2, 3, "a"}));
  for (const RandomKey& other :
       {RandomKey{0, 2, 3, "a"}, {1, 3, 2, "a"}, {1, 2, 4, "a"}, {1, 2, 3, "b"}}) {
    EXPECT_NE(first(other), first({1, 2, 3, "a"}));
  }
}

TEST(RandomStream, HasTheRightMoments) {
  constexpr int kDraws = 40000;
  RandomStream random({.seed = 7});
  double uniform = 0;
  double normal = 0;
  double squares = 0;
  for (int n = 0; n < kDraws; ++n) {
    uniform += random.uniform(2, 4) / kDraws;
    const double draw = random.normal();
    normal += draw / kDraws;
    squares += draw * draw / kDraws;
  }
  EXPECT_NEAR(uniform, 3, 0.015);
  EXPECT_NEAR(normal, 0, 0.025);
  EXPECT_NEAR(squares, 1, 0.035);
}

TEST(Shards, CoverABatchInOrderAndDifferByAtMostOne) {
  for (int samples = 0; samples < 20; ++samples) {
    for (int parts = 1; parts < 9; ++parts) {
      int next = 0;
      for (int part = 0; part < parts; ++part) {
        const Shard shard = shard_of(samples, part, parts);
        EXPECT_EQ(shard.first, next);
        EXPECT_LT(std::abs(shard.count * parts - samples), parts);
        next += shard.count;
      }
      EXPECT_EQ(next, samples);
    }
  }
}

TEST(AxisOrder, PutsKFastestAndComesBack) {
  const Shape shape{2, {3, 4, 5}, 6};
  const Sample sample = noise(shape, 1);
  const std::vector<float> theirs =
      reordered(sample.values, shape, HostOrder::channels_first, Towards::host);
  EXPECT_EQ(theirs[(((1 * 6 + 4) * 3 + 2) * 4 + 1) * 5 + 3],
            sample.values[shape.offset(1, 2, 1, 3, 4)]);
  EXPECT_EQ(reordered(theirs, shape, HostOrder::channels_first, Towards::tensor), sample.values);
}

TEST(Resize, KeepsAConstantAndMatchesThePlainKernelsOnAnyGrid) {
  const auto plain = open_plain_cpu();
  const auto device = open_test_device();
  RandomStream random({.seed = 3});
  for (int trial = 0; trial < 30; ++trial) {
    const Shape from{1 + trial % 2, random_extent(random), 1 + trial % 5};
    const Extent to = random_extent(random);
    SCOPED_TRACE(to_string(from) + " to " + to_string(to));
    const auto resized = [&](const Tensors& x) { return resize(x[0], to); };
    for (const float value : floats_of(resized({noise(from, 0, 3, 3).on(*device)}))) {
      ASSERT_NEAR(value, 3, 1e-5);
    }
    const Differentiable subject{resized, {noise(from, trial)}};
    EXPECT_TRUE(
        agree(run_forward_and_back(subject, *device), run_forward_and_back(subject, *plain), 1e-5));
  }
}

}  // namespace
}  // namespace voxwarp::test
