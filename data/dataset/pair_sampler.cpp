#include "data/dataset/pair_sampler.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/log.h"

namespace voxwarp {
namespace {

using Order = GroupSampling::Order;

template <class T>
int count_of(const std::vector<T>& items) {
  return static_cast<int>(items.size());
}

int draw_below(RandomStream& random, int count) { return static_cast<int>(random.below(count)); }

int draw_other(RandomStream& random, int count, int taken) {
  return (taken + 1 + draw_below(random, count - 1)) % count;
}

bool is_in_order(Order order, int moving, int fixed) {
  return order == Order::forward    ? moving < fixed
         : order == Order::backward ? moving > fixed
                                    : moving != fixed;
}

}  // namespace

PairSampler::PairSampler(Catalogue catalogue, const GroupSampling& sampling, SplitName name)
    : catalogue_(std::move(catalogue)), sampling_(sampling) {
  if (catalogue_.pairs.empty() && catalogue_.size() < 2) {
    throw InputError("{} has only one scan, and a pair needs two", config_path(name));
  }
  if (!catalogue_.groups.empty()) check_groups(name);
  pair_count_ = count_of(evaluation_pairs());
}

void PairSampler::check_groups(SplitName name) const {
  const auto& groups = catalogue_.groups;
  if (sampling_.intra_group_prob < 1) {
    if (groups.size() > 1) return;
    throw InputError("{} has only one group\n  an intra_group_prob below 1 needs at least two",
                     config_path(name));
  }
  const auto alone = std::ranges::count(groups, 1U, &std::vector<int>::size);
  if (alone == std::ssize(groups)) {
    throw InputError("no group of {} has two scans\n  an intra_group_prob of 0 pairs across groups",
                     config_path(name));
  }
  if (alone > 0) {
    log_warning("{}: {} of {} groups have only one scan, and so take no part", config_path(name),
                alone, groups.size());
  }
}

std::vector<PairItem> PairSampler::training_pairs(std::uint64_t seed, int epoch,
                                                  std::int64_t draw) const {
  RandomStream random({.seed = seed, .epoch = epoch, .sample = draw, .purpose = "pairs"});
  std::vector<int> scans = every_scan();
  random.shuffle(scans);
  std::vector<PairItem> pairs = make_pairs(scans, random);
  random.shuffle(pairs);
  return pairs;
}

std::vector<PairItem> PairSampler::evaluation_pairs() const {
  RandomStream random({.purpose = "evaluation pairs"});
  return make_pairs(every_scan(), random);
}

std::vector<std::vector<int>> PairSampler::pools() const {
  if (!catalogue_.groups.empty() && sampling_.intra_group_prob == 1) return catalogue_.groups;
  if (catalogue_.pairs.empty()) return {every_scan()};
  std::vector<std::vector<int>> pools;
  pools.reserve(catalogue_.pairs.size());
  for (const ListedPair& pair : catalogue_.pairs) pools.push_back({pair.moving, pair.fixed});
  return pools;
}

std::vector<PairItem> PairSampler::make_pairs(const std::vector<int>& scans,
                                              RandomStream& random) const {
  if (!catalogue_.groups.empty()) {
    return sampling_.one_pair_per_group ? one_pair_per_group(random) : every_pair_of_groups();
  }
  std::vector<PairItem> pairs;
  for (const ListedPair& pair : catalogue_.pairs) {
    pairs.push_back({.moving = pair.moving, .fixed = pair.fixed, .indices = {count_of(pairs)}});
  }
  if (!pairs.empty()) return pairs;
  for (std::size_t n = 0; n + 1 < scans.size(); n += 2) {
    pairs.push_back(
        {.moving = scans[n], .fixed = scans[n + 1], .indices = {scans[n], scans[n + 1]}});
  }
  return pairs;
}

std::vector<PairItem> PairSampler::one_pair_per_group(RandomStream& random) const {
  const auto& groups = catalogue_.groups;
  std::vector<PairItem> pairs;
  for (int group = 0; group < count_of(groups); ++group) {
    const int size = count_of(groups[group]);
    int moving = draw_below(random, size);
    if (size > 1 && random.uniform() < sampling_.intra_group_prob) {
      int fixed = draw_other(random, size, moving);
      if (!is_in_order(sampling_.order, moving, fixed)) std::swap(moving, fixed);
      pairs.push_back(grouped_pair(group, moving, group, fixed));
    } else if (sampling_.intra_group_prob < 1) {
      const int other = draw_other(random, count_of(groups), group);
      pairs.push_back(
          grouped_pair(group, moving, other, draw_below(random, count_of(groups[other]))));
    }
  }
  return pairs;
}

std::vector<PairItem> PairSampler::every_pair_of_groups() const {
  const auto& groups = catalogue_.groups;
  const bool within = sampling_.intra_group_prob == 1;
  std::vector<PairItem> pairs;
  for (int group = 0; group < count_of(groups); ++group) {
    for (int other = 0; other < count_of(groups); ++other) {
      if ((other == group) != within) continue;
      for (int moving = 0; moving < count_of(groups[group]); ++moving) {
        for (int fixed = 0; fixed < count_of(groups[other]); ++fixed) {
          if (within && !is_in_order(sampling_.order, moving, fixed)) continue;
          pairs.push_back(grouped_pair(group, moving, other, fixed));
        }
      }
    }
  }
  return pairs;
}

PairItem PairSampler::grouped_pair(int moving_group, int moving_image, int fixed_group,
                                   int fixed_image) const {
  return {.moving = catalogue_.groups[moving_group][moving_image],
          .fixed = catalogue_.groups[fixed_group][fixed_image],
          .indices = {moving_group, moving_image, fixed_group, fixed_image}};
}

std::vector<int> PairSampler::every_scan() const {
  std::vector<int> scans(catalogue_.size());
  std::iota(scans.begin(), scans.end(), 0);
  return scans;
}

}  // namespace voxwarp
