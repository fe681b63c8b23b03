#include "core/ops/resample.h"

#include <gtest/gtest.h>

#include <random>

#include "core/cpu/cpu_device.h"
#include "tests/support/numbers.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

using kernels::Reading;

/// A chain with its fields on the host, and a grid to run it on.
struct Case {
  Extent extent;
  kernels::VoxelChain chain;
  std::vector<Sample> fields;

  void add(Sample field, bool is_zero_beyond, const Affine& map, const Matrix3& scale) {
    chain.links[chain.count++] = {nullptr, field.shape.extent, is_zero_beyond, map, scale};
    fields.push_back(std::move(field));
  }

  template <class Kernel>
  std::vector<float> run(Device& device, Kernel kernel, int channels) const {
    kernel.chain = chain;
    std::vector<Tensor> uploads;
    for (int n = 0; n < chain.count; ++n) {
      kernel.chain.links[n].field = uploads.emplace_back(fields[n].on(device)).data();
    }
    const Tensor out = Tensor::uninitialised(device, {1, extent, channels});
    kernel.out = out.data();
    resample(device, extent, kernel);
    return out.to_host();
  }

  /// Of all channels but the first.
  std::vector<float> sample(Device& device, const Sample& volume, Reading reading) const {
    const Tensor values = volume.on(device);
    const int channels = volume.shape.channels - 1;
    return run(device,
               kernels::Resample{{}, values.data() + 1, volume.shape, channels, reading, -9},
               channels);
  }
};

template <class ValueAt>
Sample tabulated(Extent extent, int channels, const ValueAt& value_at) {
  Sample table{{1, extent, channels}};
  for (Index element = 0; element < table.shape.elements(); ++element) {
    const Site at = Site::of(table.shape, element);
    table.values.push_back(static_cast<float>(value_at(Vec3::of(at.i, at.j, at.k), at.c)));
  }
  return table;
}

void expect_near(const std::vector<float>& got, const std::vector<float>& wanted,
                 double tolerance) {
  ASSERT_EQ(got.size(), wanted.size());
  for (std::size_t n = 0; n < got.size(); ++n) ASSERT_NEAR(got[n], wanted[n], tolerance) << n;
}

TEST(Resample, ARampThroughLinearFieldsIsTheClosedForm) {
  const Matrix3 skew{{{{0.9, 0.1, 0}, {-0.1, 0.8, 0.05}, {0.02, 0, 1.1}}}};
  const Affine start{skew, {1.2, 0.7, 0.4}};
  const Affine onward{skew, {2.1, 1.3, 0.6}};
  const auto bend = [](const Vec3& p) { return Vec3{0.05 * p.y, 0.3 - 0.02 * p.z, 0.04 * p.x}; };
  const auto link = [&](const Vec3& p) { return onward(p) + skew * bend(p); };
  const auto ramp = [](const Vec3& p, int c) { return c + dot(p, {0.1, -0.2, 0.3}); };
  Case test{{7, 5, 3}, {start}};
  for (const Extent extent : {Extent{11, 9, 6}, Extent{13, 12, 9}}) {
    test.add(tabulated(extent, 3, [&](const Vec3& p, int c) { return bend(p)[c]; }), true, onward,
             skew);
  }
  const auto device = open_test_device();
  const auto seen = [&](const Vec3& p, int c) { return ramp(link(link(start(p))), c + 1); };
  expect_near(test.sample(*device, tabulated({17, 15, 14}, 3, ramp), Reading::linear),
              tabulated(test.extent, 2, seen).values, 2e-6);
  const auto moved = [&](const Vec3& p, int c) { return (link(link(start(p))) - onward(p))[c]; };
  expect_near(test.run(*device, kernels::ChainDisplacement{{}, onward}, 3),
              tabulated(test.extent, 3, moved).values, 2e-6);
}

TEST(Resample, AVolumeEndsHalfAVoxelOutAndAMaskCountsEveryIdAsOne) {
  const Sample row{{1, {3, 1, 1}, 2}, {7, 0, 7, -10, 7, 200}};
  const Case halves{{8, 1, 1}, {{Matrix3::diagonal({0.5, 1, 1}), {-1, 0, 0}}}};
  const auto device = open_test_device();
  expect_near(halves.sample(*device, row, Reading::linear), {-9, 0, 0, -5, -10, 95, 200, -9}, 0);
  expect_near(halves.sample(*device, row, Reading::nearest), {-9, 0, 0, -10, -10, 200, 200, -9}, 0);
  expect_near(halves.sample(*device, row, Reading::mask), {-9, 0, 0, 0.5, 1, 1, 1, -9}, 0);
}

/// Rows of up to several runs, which are oblique to the first field, along any of its axes in
/// either direction, or its own.
Case random_case(int seed, Extent volume) {
  std::mt19937 random(seed);
  const auto below = [&](int count) { return static_cast<int>(random() % count); };
  const auto around = [&](double reach) { return reach * (below(1 << 20) / 0x1p19 - 1); };
  const auto onto = [&](Extent from, Extent to, double tilt) {
    Affine map;
    const int turn = below(3);
    for (int axis = 0; axis < 3; ++axis) {
      Vec3& column = map.linear.columns[axis];
      column = (1.0 / from[axis]) * Vec3{around(tilt), around(tilt), around(tilt)};
      const int along = (axis + turn) % 3;
      column[along] = (below(2) == 0 ? 1.3 : -1.3) * to[along] / from[axis];
    }
    map.offset = 0.5 * Vec3::of(to) - map.linear * (0.5 * Vec3::of(from)) + Vec3::all(around(0.3));
    return map;
  };
  Case test{{1 + below(seed % 2 == 0 ? 600 : 20), 1 + below(9), 1 + below(7)}};
  const int links = seed % 3;
  const bool is_own = seed % 5 == 0;
  Extent next = links == 0 ? volume
                : is_own   ? test.extent
                           : Extent{1 + below(9), 1 + below(6), 1 + below(5)};
  if (!is_own) test.chain.start = onto(test.extent, next, below(2));
  for (int n = 0; n < links; ++n) {
    const Extent own = std::exchange(next, n + 1 == links ? volume : Extent{4, 7, 3});
    test.add(noise({1, own, 3}, seed + n), below(3) == 0, onto(own, next, 1),
             Matrix3::diagonal({1, -0.5, 2}));
  }
  return test;
}

TEST(Resample, EveryDeviceAgreesWithTheFunctor) {
  const auto plain = open_plain_cpu();
  const auto device = open_test_device();
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const Sample volume = noise({1, {9, 1 + seed % 7, 5}, 2 + seed % 4}, seed, -2, 2);
    const Case test = random_case(seed, volume.shape.extent);
    for (const Reading reading : {Reading::linear, Reading::nearest, Reading::mask}) {
      expect_near(test.sample(*device, volume, reading), test.sample(*plain, volume, reading),
                  1e-5);
    }
    expect_near(test.run(*device, kernels::ChainDisplacement{}, 3),
                test.run(*plain, kernels::ChainDisplacement{}, 3), 1e-4);
  }
}

TEST(Resample, TheBitsDoNotDependOnTheNumberOfThreads) {
  const Sample volume = noise({1, {9, 8, 5}, 3}, 1);
  Case test{{300, 13, 11}, {{Matrix3::diagonal({0.02, 0.3, 0.4}), {}}}};
  test.add(noise({1, {6, 4, 5}, 3}, 2), false, {}, {});
  const std::vector<float> alone = test.sample(*open_cpu({.threads = 1}), volume, Reading::linear);
  EXPECT_EQ(test.sample(*open_cpu({.threads = 3}), volume, Reading::linear), alone);
}

}  // namespace
}  // namespace voxwarp::test
