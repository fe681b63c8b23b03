#include "data/dataset/summary.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <set>
#include <span>

#include "core/error.h"

namespace voxwarp {
namespace {

template <class Plain>
std::size_t hash_of(std::span<const Plain> values) {
  return std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

std::size_t hash_of_grid(const Grid& grid) { return hash_of<Affine>({&grid.voxel_to_lps, 1}); }

ScanSummary summarise(const Scan& scan, const Preprocessing& preprocessing) {
  ScanSummary summary{.outline = outline_of(scan, preprocessing),
                      .ranges = TrainingRanges::of(scan.image),
                      .points = scan.points_lps.size(),
                      .bytes = bytes_of(scan),
                      .image_hash = hash_of<float>(scan.image.values)};
  summary.checksums.push_back(summary.image_hash ^ hash_of_grid(scan.image.grid));
  for (const auto* part : {&scan.label, &scan.mask}) {
    if (*part)
      summary.checksums.push_back(hash_of<float>((*part)->values) ^ hash_of_grid((*part)->grid));
  }
  if (!scan.points_lps.empty()) summary.checksums.push_back(hash_of<Vec3>(scan.points_lps));
  const IntensityMap& intensity = summary.outline.intensities[0];
  const ValueRange range = value_range(scan.image);
  summary.is_blanked = range.low < range.high && intensity(range.low) == intensity(range.high);
  summary.outline.centre_of_mass_lps =
      centre_of_mass_lps(scan.image, summary.outline.intensities[0]);

  if (scan.label) {
    summary.label = {scan.label->grid, scan.label->channels};
    if (is_label_map(*scan.label)) summary.label->ids = label_ids(*scan.label);
  }
  // Placing a scan against itself finds what would stop any of its pairs.
  place_grids(summary.outline, summary.outline, preprocessing);
  return summary;
}

/// A few are enough to keep a disk busy. Each holds a scan about twice over, and together they
/// should stay within a quarter of the memory.
int most_readers(const std::optional<ScanSummary>& typical) {
  if (!typical) return 1;
  return static_cast<int>(
      std::clamp<std::uint64_t>(memory_limit_bytes() / 8 / typical->bytes, 1, 8));
}

void read_scans(SplitSummary& split, DatasetSummary& summary, int threads) {
  const ScanList& scan_list = split.sampler.scan_list();
  split.scans.resize(scan_list.size());
  Problems errors(scan_list.size());
  const auto read = [&](int scan) {
    const ScanFiles& files = scan_list.scans[scan];
    try {
      split.scans[scan] = summarise(*summary.cache->get(files), summary.preprocessing);
    } catch (const InputError& error) {
      errors[scan] = error.what();
    }
  };
  // An atlas comes last and is used most, so the last scan has first claim on the cache.
  const int last = scan_list.size() - 1;
  read(last);
  std::atomic<int> taken = 0;
  const auto read_rest = [&] {
    for (int scan = taken++; scan < last; scan = taken++) read(scan);
  };
  const int readers = std::min(threads, most_readers(split.scans.back()));
  std::vector<std::future<void>> others;
  for (int n = 1; n < readers; ++n) others.push_back(std::async(std::launch::async, read_rest));
  read_rest();
  for (std::future<void>& other : others) other.get();
  std::erase(errors, "");
  summary.problems.insert(summary.problems.end(), errors.begin(), errors.end());
}

}  // namespace

std::vector<const ScanSummary*> SplitSummary::readable_scans() const {
  std::vector<const ScanSummary*> readable;
  for (const auto& scan : scans) {
    if (scan) readable.push_back(&*scan);
  }
  return readable;
}

std::vector<std::pair<const ScanOutline*, const ScanOutline*>> SplitSummary::readable_pairs()
    const {
  std::vector<std::pair<const ScanOutline*, const ScanOutline*>> readable;
  for (const PairItem& pair : sampler.evaluation_pairs()) {
    const auto& moving = scans[pair.moving];
    const auto& fixed = scans[pair.fixed];
    if (moving && fixed) readable.emplace_back(&moving->outline, &fixed->outline);
  }
  return readable;
}

int cache_capacity_mb(const DatasetOptions& options, int processes) {
  if (options.cache_mb) return *options.cache_mb;
  return static_cast<int>(memory_limit_bytes() / 4 / processes / kMegabyte);
}

DatasetSummary summarise_dataset(const DatasetOptions& options,
                                 const std::vector<SplitName>& splits, int threads) {
  DatasetSummary summary{.preprocessing = options.preprocessing,
                         .cache = std::make_shared<ScanCache>(
                             kMegabyte * cache_capacity_mb(options), options.point_space)};
  for (const SplitName name : splits) {
    if (!options.split(name).exists()) continue;
    try {
      summary.splits.push_back(
          {name, PairSampler(find_split(options, name, summary.problems), options.groups, name)});
    } catch (const InputError& error) {
      summary.problems.emplace_back(error.what());
      continue;
    }
    SplitSummary& split = summary.splits.back();
    read_scans(split, summary, threads);
    settle_geometry(split, options, summary.preprocessing);
    settle_labels(split, options, summary.preprocessing, summary.problems);
    check_split(split, options.split(name), summary.preprocessing, summary.problems);
  }
  // Splits may share a folder, and with it a problem.
  std::set<std::string> seen;
  std::erase_if(summary.problems,
                [&](const std::string& text) { return !seen.insert(text).second; });
  return summary;
}

void throw_if_any(const Problems& problems) {
  constexpr std::size_t kMostListed = 5;
  if (problems.empty()) return;
  std::string text = problems.front();
  for (std::size_t n = 1; n < std::min(problems.size(), kMostListed); ++n) {
    text += "\n  also: " + problems[n];
  }
  if (problems.size() > kMostListed) {
    text +=
        fmt::format("\n  and {} more, which voxwarp check lists", problems.size() - kMostListed);
  }
  throw InputError("{}", text);
}

}  // namespace voxwarp
