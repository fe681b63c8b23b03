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

PairSampler::PairSampler(ScanList scan_list, const GroupSampling& sampling, SplitName name)
    : scan_list_(std::move(scan_list)), sampling_(sampling) {
  if (scan_list_.pairs.empty() && scan_list_.size() < 2) {
    throw InputError("{} has only one scan, and a pair needs two", config_path(name));
  }
  if (!scan_list_.groups.empty()) check_groups(name);
  pair_count_ = count_of(evaluation_pairs());
}

void PairSampler::check_groups(SplitName name) const {
  const auto& groups = scan_list_.groups;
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
  if (!scan_list_.groups.empty() && sampling_.intra_group_prob == 1) return scan_list_.groups;
  if (scan_list_.pairs.empty()) return {every_scan()};
  std::vector<std::vector<int>> pools;
  pools.reserve(scan_list_.pairs.size());
  for (const ListedPair& pair : scan_list_.pairs) pools.push_back({pair.moving, pair.fixed});
  return pools;
}

std::vector<PairItem> PairSampler::make_pairs(const std::vector<int>& scans,
                                              RandomStream& random) const {
  if (!scan_list_.groups.empty()) {
    return sampling_.one_pair_per_group ? one_pair_per_group(random) : every_pair_of_groups();
  }
  std::vector<PairItem> pairs;
  for (const ListedPair& pair : scan_list_.pairs) {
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
  const auto& groups = scan_list_.groups;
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
  const auto& groups = scan_list_.groups;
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
  return {.moving = scan_list_.groups[moving_group][moving_image],
          .fixed = scan_list_.groups[fixed_group][fixed_image],
          .indices = {moving_group, moving_image, fixed_group, fixed_image}};
}

std::vector<int> PairSampler::every_scan() const {
  std::vector<int> scans(scan_list_.size());
  std::iota(scans.begin(), scans.end(), 0);
  return scans;
}

}  // namespace voxwarp
