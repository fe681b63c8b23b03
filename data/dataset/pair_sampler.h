#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset/dataset.h"
#include "data/dataset/scan_list.h"

namespace voxwarp {

/// Makes pairs of a list's scans as DeepReg does.
class PairSampler {
 public:
  /// An InputError if no pair can be made.
  PairSampler(ScanList scan_list, const GroupSampling& sampling, SplitName name);

  const ScanList& scan_list() const { return scan_list_; }

  int pair_count() const { return pair_count_; }
  /// One epoch's pairs, shuffled. Another `draw` gives others.
  std::vector<PairItem> training_pairs(std::uint64_t seed, int epoch, std::int64_t draw = 0) const;
  /// The same pairs on every call.
  std::vector<PairItem> evaluation_pairs() const;
  /// Sets of scans, such that any pair lies within one.
  std::vector<std::vector<int>> pools() const;

 private:
  void check_groups(SplitName name) const;
  /// Pairs unpaired scans in the order of `scans`; `random` picks from the groups.
  std::vector<PairItem> make_pairs(const std::vector<int>& scans, RandomStream& random) const;
  std::vector<PairItem> one_pair_per_group(RandomStream& random) const;
  std::vector<PairItem> every_pair_of_groups() const;
  PairItem grouped_pair(int moving_group, int moving_image, int fixed_group, int fixed_image) const;
  std::vector<int> every_scan() const;

  ScanList scan_list_;
  GroupSampling sampling_;
  int pair_count_ = 0;
};

}  // namespace voxwarp
