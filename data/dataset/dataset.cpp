#include "data/dataset/dataset.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "core/error.h"
#include "data/dataset/leaks.h"
#include "data/dataset/summary.h"
#include "data/io/input_set.h"
#include "data/preprocess/scan_plan.h"

namespace voxwarp {

struct SplitContent {
  /// Every scan of `split` must have been read.
  SplitContent(SplitSummary split, const DatasetSummary& whole, OpeningOptions options)
      : summary(std::move(split)),
        preprocessing(whole.preprocessing),
        opening(std::move(options)),
        cache(whole.cache) {
    has_undrawn = std::ranges::any_of(summary.readable_scans(), [&](const ScanSummary* scan) {
      return scan->label && scan->label->ids &&
             !std::ranges::includes(*scan->label->ids, preprocessing.label_ids);
    });
  }

  SplitSummary summary;
  Preprocessing preprocessing;
  OpeningOptions opening;
  std::shared_ptr<ScanCache> cache;
  /// Whether some label map lacks one of the ids.
  bool has_undrawn = false;

  /// What find_affine has returned, by moving and fixed scan.
  mutable std::map<std::pair<int, int>, Affine> affines;
  mutable std::mutex affines_mutex;
};

namespace {

namespace fs = std::filesystem;

const ScanList& scan_list_of(const SplitContent& content) {
  return content.summary.sampler.scan_list();
}

int masks_of(const SplitContent& content, const PairItem& pair) {
  const auto& moving = content.summary.scans[pair.moving]->label;
  const auto& fixed = content.summary.scans[pair.fixed]->label;
  return moving && fixed ? fixed->masks : 1;
}

std::optional<Affine> pre_alignment(const SplitContent& content, const PairItem& item,
                                    const Scan& moving, const Scan& fixed) {
  if (content.preprocessing.prealignment != Prealignment::pairwise) return std::nullopt;
  expect(content.opening.find_affine != nullptr, "align: affine needs OpeningOptions::find_affine");
  const std::pair key(item.moving, item.fixed);
  std::unique_lock lock(content.affines_mutex);
  if (const auto known = content.affines.find(key); known != content.affines.end()) {
    return known->second;
  }
  lock.unlock();
  const Affine found = content.opening.find_affine(moving, fixed, content.preprocessing);
  lock.lock();
  return content.affines.emplace(key, found).first->second;
}

/// See PlacedScan::drawn. The `swapped` pairs of ids change places.
std::vector<float> drawn_classes(const ScanSummary& scan, std::vector<LabelId> ids,
                                 const std::vector<LabelId>& swapped) {
  for (std::size_t n = 0; n < swapped.size(); n += 2)
    std::iter_swap(std::ranges::find(ids, swapped[n]), std::ranges::find(ids, swapped[n + 1]));
  std::vector<float> drawn(ids.size());
  for (std::size_t n = 0; scan.label && scan.label->ids && n < ids.size(); ++n)
    drawn[n] = std::ranges::binary_search(*scan.label->ids, ids[n]) ? 1 : 0;
  return drawn;
}

/// Of a file, or of the files in a folder of slices; 0 if it is gone.
std::uintmax_t size_of(const fs::path& path) {
  std::error_code error;
  if (fs::is_regular_file(path, error)) return fs::file_size(path);
  std::uintmax_t total = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    if (entry.is_regular_file(error)) total += entry.file_size();
  }
  return total;
}

template <class Member>
bool any_scan_has(const SplitContent& content, Member ScanFiles::*member) {
  return std::ranges::any_of(scan_list_of(content).scans,
                             [&](const ScanFiles& scan) { return (scan.*member).has_value(); });
}

}  // namespace

Split::Split(std::shared_ptr<const SplitContent> content) : content_(std::move(content)) {}

int Split::pairs_per_epoch() const { return content_->summary.sampler.pair_count(); }

int Split::steps_per_epoch(int batch_size) const {
  const int steps = content_->opening.steps_per_epoch;
  return steps > 0 ? steps : std::max(pairs_per_epoch() / batch_size, 1);
}

std::vector<std::vector<PairItem>> Split::training_batches(std::uint64_t seed, int epoch,
                                                           int batch_size) const {
  const PairSampler& sampler = content_->summary.sampler;
  std::vector<PairItem> pairs = sampler.training_pairs(seed, epoch);
  std::vector<std::vector<PairItem>> batches(steps_per_epoch(batch_size));
  for (std::int64_t position = 0; position < std::ssize(batches) * batch_size; ++position) {
    while (content_->opening.steps_per_epoch > 0 && position >= std::ssize(pairs)) {
      std::ranges::copy(sampler.training_pairs(seed, epoch, position), std::back_inserter(pairs));
    }
    PairItem item = pairs[position % pairs.size()];
    item.sample = {seed, epoch, position};
    RandomStream random({seed, epoch, position, "mask of a stack"});
    item.label_index = static_cast<int>(random.below(masks_of(*content_, item)));
    batches[position / batch_size].push_back(std::move(item));
  }
  return batches;
}

std::vector<PairItem> Split::evaluation_items() const {
  std::vector<PairItem> items;
  for (PairItem& item : content_->summary.sampler.evaluation_pairs()) {
    for (; item.label_index < masks_of(*content_, item); ++item.label_index) items.push_back(item);
  }
  return items;
}

PlacedPair Split::load(const PairItem& item, Device* device) const {
  PlacedPair pair = plan(item);
  return {with_values(std::move(pair.moving), device), with_values(std::move(pair.fixed), device)};
}

PlacedPair Split::plan(const PairItem& item) const {
  const SplitContent& content = *content_;
  const std::shared_ptr<const Scan> moving = content.cache->get(scan_files(item.moving));
  const std::shared_ptr<const Scan> fixed = content.cache->get(scan_files(item.fixed));
  const ScanOutline& moving_outline = content.summary.scans[item.moving]->outline;
  const ScanOutline& fixed_outline = content.summary.scans[item.fixed]->outline;
  const PairPlacement grids = place_grids(moving_outline, fixed_outline, content.preprocessing,
                                          pre_alignment(content, item, *moving, *fixed));
  const auto place = [&](const std::shared_ptr<const Scan>& scan, int position,
                         const Placement& grid, Side side) {
    const ScanSummary& summary = *content.summary.scans[position];
    const std::vector<LabelId>& ids = content.preprocessing.label_ids;
    const Distortion distortion =
        item.sample ? draw_distortion(content.opening.augmentation, *item.sample, side, grid)
                    : Distortion{};
    PlacedScan placed = without_values({scan, summary.outline.intensities, grid, distortion,
                                        content.preprocessing.label_kind, ids, item.label_index});
    if (content.has_undrawn) placed.drawn = drawn_classes(summary, ids, distortion.swapped_ids);
    if (const std::optional<PatchShape>& shape = content.opening.patch) {
      const SampleKey key = item.sample.value_or(SampleKey{.position = position});
      RandomStream random(
          {key.seed, key.epoch, key.position, side == Side::moving ? "patch of moving" : "patch"});
      placed.patch =
          std::make_shared<const PlacedScan>(plan_random_patch(*placed.plan, *shape, random));
    }
    return placed;
  };
  return {place(moving, item.moving, grids.moving, Side::moving),
          place(fixed, item.fixed, grids.fixed, Side::fixed)};
}

int Split::scan_count() const { return scan_list_of(*content_).size(); }

const ScanFiles& Split::scan_files(int scan) const {
  return scan_list_of(*content_).scans.at(scan);
}

Grid Split::scan_grid(int scan) const {
  return content_->summary.scans.at(scan).value().outline.grid;
}

std::string Split::pair_id(const PairItem& item) const {
  const std::vector<ListedPair>& listed = scan_list_of(*content_).pairs;
  if (!listed.empty() && !listed[item.indices[0]].id.empty()) return listed[item.indices[0]].id;
  std::string id = "pair";
  for (const int index : item.indices) id += "_" + std::to_string(index);
  return id;
}

std::vector<std::string> Split::file_list() const {
  std::set<std::string> lines;
  for (const ScanFiles& scan : scan_list_of(*content_).scans) {
    for (const VolumeSource& source : sources_of(scan))
      lines.insert(fmt::format("{} {}", to_string(source), size_of(source.path)));
  }
  return {lines.begin(), lines.end()};
}

std::vector<std::string> Split::checksums() const {
  std::vector<std::string> lines;
  for (int scan = 0; scan < scan_count(); ++scan) {
    const std::vector<VolumeSource> sources = sources_of(scan_files(scan));
    const std::vector<std::size_t>& sums = content_->summary.scans[scan].value().checksums;
    for (std::size_t n = 0; n < sums.size(); ++n)
      lines.push_back(fmt::format("{} {:016x}", to_string(sources[n]), sums[n]));
  }
  return lines;
}

std::string Split::digest_of_pairs() const {
  std::string text;
  for (const std::vector<int>& pool : content_->summary.sampler.pools()) {
    for (const int scan : pool)
      text += fmt::format("{},", fmt::join(content_->summary.scans[scan].value().checksums, " "));
    text += ";";
  }
  return digest_of(text);
}

bool Split::some_pair_has_labels() const {
  return content_->summary.some_pair_has(&ScanFiles::label);
}
bool Split::some_pair_has_points() const {
  return content_->summary.some_pair_has(&ScanFiles::points);
}
bool Split::has_labels() const { return any_scan_has(*content_, &ScanFiles::label); }
bool Split::has_masks() const { return any_scan_has(*content_, &ScanFiles::mask); }
bool Split::has_points() const { return any_scan_has(*content_, &ScanFiles::points); }

std::size_t Split::most_points() const {
  return std::ranges::max(content_->summary.readable_scans(), {}, &ScanSummary::points)->points;
}

Dataset open_dataset(DatasetOptions options, const OpeningOptions& opening) {
  options.cache_mb = cache_capacity_mb(options, opening.processes);
  DatasetSummary summary = summarise_dataset(options, opening.splits, opening.threads);
  throw_if_any(summary.problems);
  if (opening.refuses_leaks) refuse_leaks(summary, options);
  return to_dataset(std::move(summary), opening);
}

Dataset to_dataset(DatasetSummary summary, const OpeningOptions& opening) {
  if (opening.align_scans) opening.align_scans(summary, opening.threads);
  Dataset opened{summary.preprocessing};
  for (SplitSummary& split : summary.splits) {
    std::optional<Split>& slot = opened.splits[static_cast<int>(split.name)];
    slot.emplace(std::make_shared<const SplitContent>(std::move(split), summary, opening));
  }
  return opened;
}

}  // namespace voxwarp
