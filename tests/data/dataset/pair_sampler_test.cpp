#include <gtest/gtest.h>

#include <set>

#include "data/dataset/pair_sampler.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

using Order = GroupSampling::Order;
using Indices = std::vector<std::vector<int>>;

PairSampler grouped(const std::vector<int>& sizes, const GroupSampling& sampling) {
  ScanList scan_list;
  for (const int size : sizes) {
    scan_list.groups.emplace_back();
    for (int n = 0; n < size; ++n) scan_list.groups.back().push_back(scan_list.add({}));
  }
  return {scan_list, sampling, SplitName::train};
}

Indices indices_of(const std::vector<PairItem>& pairs) {
  Indices indices;
  for (const PairItem& pair : pairs) indices.push_back(pair.indices);
  return indices;
}

TEST(PairSampler, AnUnpairedEpochUsesEachScanAtMostOnce) {
  const PairSampler sampler({std::vector<ScanFiles>(7)}, {}, SplitName::train);
  EXPECT_EQ(indices_of(sampler.evaluation_pairs()), (Indices{{0, 1}, {2, 3}, {4, 5}}));
  std::set<std::vector<int>> seen;
  for (int epoch = 0; epoch < 200; ++epoch) {
    std::set<int> scans;
    for (const PairItem& pair : sampler.training_pairs(1, epoch)) {
      scans.insert({pair.moving, pair.fixed});
      seen.insert(pair.indices);
    }
    ASSERT_EQ(scans.size(), 6U);
  }
  EXPECT_EQ(seen.size(), 7U * 6U);
  EXPECT_EQ(indices_of(sampler.training_pairs(1, 5)), indices_of(sampler.training_pairs(1, 5)));
  EXPECT_NE(indices_of(sampler.training_pairs(1, 5)), indices_of(sampler.training_pairs(2, 5)));
}

TEST(PairSampler, EveryPairOfTheGroupsIsListedInTheOrderAskedFor) {
  const auto pairs = [](double probability, Order order) {
    return indices_of(grouped({3, 2}, {probability, order, false}).evaluation_pairs());
  };
  EXPECT_EQ(pairs(1, Order::forward),
            (Indices{{0, 0, 0, 1}, {0, 0, 0, 2}, {0, 1, 0, 2}, {1, 0, 1, 1}}));
  EXPECT_EQ(pairs(1, Order::backward),
            (Indices{{0, 1, 0, 0}, {0, 2, 0, 0}, {0, 2, 0, 1}, {1, 1, 1, 0}}));
  EXPECT_EQ(pairs(1, Order::unconstrained).size(), 8U);
  EXPECT_EQ(pairs(0, Order::forward).size(), 2U * 3U * 2U);
}

TEST(PairSampler, OnePairForEachGroupStaysWithinItAsOftenAsAsked) {
  const PairSampler sampler = grouped({3, 4, 2}, {0.7, Order::forward, true});
  int within = 0;
  for (int epoch = 0; epoch < 400; ++epoch) {
    std::set<int> groups;
    for (const std::vector<int>& pair : indices_of(sampler.training_pairs(0, epoch))) {
      groups.insert(pair[0]);
      if (pair[0] != pair[2]) continue;
      ++within;
      ASSERT_LT(pair[1], pair[3]);
    }
    ASSERT_EQ(groups.size(), 3U);
  }
  EXPECT_NEAR(within / 1200.0, 0.7, 0.04);
}

TEST(PairSampler, GroupsThatCannotPairAreReported) {
  const CapturedLog log;
  EXPECT_EQ(grouped({1, 2}, {}).training_pairs(0, 0).size(), 1U);
  EXPECT_TRUE(mentions(log.text(), {"1 of 2 groups have only one scan"}));
  EXPECT_TRUE(fails_with([] { grouped({1, 1}, {}); }, {"no group", "two scans"}));
  EXPECT_TRUE(fails_with([] { grouped({3}, {0.5}); }, {"only one group"}));
}

}  // namespace
}  // namespace voxwarp::test
