// One pass over every file of a dataset, which finds bad input and the data's own defaults.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "data/dataset/pair_sampler.h"
#include "data/dataset/scan_cache.h"

namespace voxwarp {

struct LabelSummary {
  Grid grid;
  /// More than one for a stack.
  int masks = 1;
  /// Absent for a soft mask or a stack.
  std::optional<std::vector<LabelId>> ids;
};

/// What is remembered of a scan, whether or not its voxels stay in memory.
struct ScanSummary {
  ScanOutline outline;
  TrainingRanges ranges;
  std::optional<LabelSummary> label;
  std::size_t points = 0;
  std::uint64_t bytes = 0;
  /// Whether dataset.intensity leaves it one value, though it has more.
  bool is_blanked = false;
  /// Equal for images with the same values.
  std::size_t image_hash = 0;
  /// Of the values and the grid of each part, in the order of sources_of(), but for more channels.
  std::vector<std::size_t> checksums;
};

struct SplitSummary {
  SplitName name;
  PairSampler sampler;
  /// For each scan of the list; absent if it could not be read.
  std::vector<std::optional<ScanSummary>> scans;

  /// Whether both scans of any pair have that part, such as &ScanFiles::label.
  template <class Part>
  bool some_pair_has(Part ScanFiles::*part) const {
    const auto has_it = [&](int scan) {
      return (sampler.scan_list().scans[scan].*part).has_value();
    };
    return std::ranges::any_of(sampler.pools(), [&](const std::vector<int>& pool) {
      return std::ranges::count_if(pool, has_it) > 1;
    });
  }

  std::vector<const ScanSummary*> readable_scans() const;
  /// The evaluation pairs whose scans could both be read, as (moving, fixed).
  std::vector<std::pair<const ScanOutline*, const ScanOutline*>> readable_pairs() const;
};

struct DatasetSummary {
  /// With the defaults that come from the data filled in.
  Preprocessing preprocessing;
  std::vector<SplitSummary> splits;
  std::shared_ptr<ScanCache> cache;
  /// What makes the dataset unusable. Lesser matters are logged as warnings.
  Problems problems;
};

/// Sets the channels, the orientation and the spacing if they are open. The training split always
/// sets the training ranges, since a config may have come from a run on other data.
void settle_geometry(const SplitSummary& split, const DatasetOptions& options, Preprocessing& into);

/// Sets the kind of label and the ids if they are open, and else checks the split's labels by them.
void settle_labels(const SplitSummary& split, const DatasetOptions& options, Preprocessing& into,
                   Problems& problems);

/// Checks that the scans of a split suit each other and the network's grid. What would stop
/// training is added to `problems`, and lesser matters are logged as warnings.
void check_split(const SplitSummary& split, const SplitOptions& options,
                 const Preprocessing& preprocessing, Problems& problems);

void warn_of_cuts(const SplitSummary& split, const Preprocessing& preprocessing);

/// dataset.cache_mb, or else an equal share of a quarter of the memory that `processes` may use.
int cache_capacity_mb(const DatasetOptions& options, int processes = 1);

/// Covers those of `splits` that exist. The first gives the defaults that `options` leave open.
DatasetSummary summarise_dataset(const DatasetOptions& options,
                                 const std::vector<SplitName>& splits, int threads);

/// Throws an InputError that lists the first few, if there are any.
void throw_if_any(const Problems& problems);

}  // namespace voxwarp
