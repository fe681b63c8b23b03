#include "core/ops/votes.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/kernel.h"
#include "tests/support/numbers.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

TEST(Votes, AreCountedAsByATableOfEveryClass) {
  const auto device = open_test_device();
  const Shape shape{1, {7, 5, 3}, 1};
  const auto drawn = [&](int seed, float scale, float offset, bool is_whole = false) {
    Sample sample = noise(shape, seed);
    for (float& value : sample.values) {
      value = scale * std::abs(value) + offset;
      if (is_whole) value = std::min(std::floor(value), 3.0F);
    }
    return sample;
  };
  Votes votes(*device, shape.extent);
  std::vector<std::map<int, double>> tables(shape.elements());
  for (int voter = 0; voter < 6; ++voter) {
    const Sample classes = drawn(4 * voter, 5, -1, true);
    const Sample unlikeness = drawn(4 * voter + 1, 1, 0);
    const std::array distances{drawn(4 * voter + 2, 1, 0), drawn(4 * voter + 3, 1, 0)};
    votes.cast(classes.on(*device), unlikeness.on(*device),
               {{{0, 0, 0}, distances[0].on(*device)}, {{0, 1, 0}, distances[1].on(*device)}});
    for (Index n = 0; n < shape.elements(); ++n) {
      const Site at = Site::of(shape, n);
      const std::array places{n, shape.extent.offset(at.i, std::min(at.j + 1, 4), at.k)};
      const auto share = [&](int own) { return std::pow(distances[own].values[n] + 0.05, -1.5); };
      for (const int own : {0, 1}) {
        if (const auto index = static_cast<int>(classes.values[places[own]]); index >= 0)
          tables[n][index] +=
              std::pow(unlikeness.values[n] + 0.02, -2) * share(own) / (share(0) + share(1));
      }
    }
  }
  const std::vector<float> found = votes.count().to_host();
  for (std::size_t n = 0; n < tables.size(); ++n) {
    double total = 0;
    for (const auto& [index, weight] : tables[n]) total += weight;
    const auto best =
        std::ranges::max_element(tables[n], {}, [](const auto& own) { return own.second; });
    EXPECT_EQ(found[2 * n], static_cast<float>(best->first)) << n;
    EXPECT_NEAR(found[2 * n + 1], best->second / total, 1e-5) << n;
  }
}

TEST(Votes, KeepAMajorityAmongMoreClassesThanTheyHaveRoomFor) {
  const auto device = open_test_device();
  const auto two = [&](float first, float second) {
    return Tensor::from_host<float>(*device, {1, {2, 1, 1}, 1}, {first, second});
  };
  Votes votes(*device, {2, 1, 1});
  for (int voter = 0; voter < 41; ++voter)
    votes.cast(two(voter % 2 == 0 ? 60000.0F : static_cast<float>(voter), -1), two(1, 1),
               {{{0, 0, 0}, two(1, 1)}});
  const std::vector<float> found = votes.count().to_host();
  EXPECT_EQ(found[0], 60000);
  EXPECT_NEAR(found[1], 21.0 / 41, 1e-5);
  EXPECT_EQ(found[2] + found[3], 0);
}

}  // namespace
}  // namespace voxwarp::test
