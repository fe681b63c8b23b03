#include "data/dataset/leaks.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "data/dataset/sample_data.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
/// Each by the hashes of its two images.
using Pairs = std::vector<std::array<std::size_t, 2>>;

Pairs pairs_of(const SplitSummary& split) {
  Pairs pairs;
  for (const PairItem& pair : split.sampler.evaluation_pairs()) {
    const auto& moving = split.scans[pair.moving];
    const auto& fixed = split.scans[pair.fixed];
    if (moving && fixed) pairs.push_back({moving->image_hash, fixed->image_hash});
  }
  return pairs;
}

/// With only one partner, either scan of the pair could be called the atlas.
bool is_atlas_of(const Pairs& pairs, std::size_t image) {
  std::set<std::size_t> partners;
  for (const auto& [moving, fixed] : pairs) {
    if (moving != image && fixed != image) return false;
    partners.insert(moving == image ? fixed : moving);
  }
  return partners.size() > 1;
}

bool is_named_in_both(const ScanFiles& scan, const DatasetOptions& options) {
  const SplitOptions& training = options.split(SplitName::train);
  const SplitOptions& validation = options.split(SplitName::valid);
  std::error_code missing;
  if (options.atlas && scan.image == options.atlas->image) return true;
  if (training.pairs || validation.pairs)
    return training.pairs && validation.pairs &&
           equivalent(*training.pairs, *validation.pairs, missing);
  return std::ranges::any_of(validation.dirs, [&](const std::string& dir) {
    const fs::path folder = resolve_builtin(dir);
    const auto is_same = [&](const std::string& other) {
      return fs::equivalent(folder, resolve_builtin(other), missing);
    };
    return scan.image.path.string().starts_with((folder / "").string()) &&
           std::ranges::any_of(training.dirs, is_same);
  });
}

}  // namespace

void refuse_leaks(const DatasetSummary& summary, const DatasetOptions& options) {
  const auto training = std::ranges::find(summary.splits, SplitName::train, &SplitSummary::name);
  const auto validation = std::ranges::find(summary.splits, SplitName::valid, &SplitSummary::name);
  if (training == summary.splits.end() || validation == summary.splits.end()) return;
  std::map<std::size_t, std::string> originals;
  for (const ScanSummary* scan : training->readable_scans())
    originals.emplace(scan->image_hash, scan->outline.name);
  const Pairs validated = pairs_of(*validation);
  // Unless the training pairs are listed, any scan meets any other.
  Pairs all = training->sampler.scan_list().pairs.empty() ? Pairs{} : pairs_of(*training);
  all.insert(all.end(), validated.begin(), validated.end());

  std::vector<std::string> copies;
  for (std::size_t n = 0; n < validation->scans.size(); ++n) {
    const std::optional<ScanSummary>& scan = validation->scans[n];
    if (!scan || !originals.contains(scan->image_hash) ||
        is_named_in_both(validation->sampler.scan_list().scans[n], options) ||
        is_atlas_of(validated, scan->image_hash) || is_atlas_of(all, scan->image_hash))
      continue;
    const std::string& name = scan->outline.name;
    const std::string& original = originals[scan->image_hash];
    copies.push_back(name == original ? name + " is in both"
                                      : fmt::format("{} is a copy of {}", name, original));
  }
  if (copies.empty()) return;

  constexpr std::size_t kShown = 20;
  const std::size_t count = copies.size();
  if (count > kShown) {
    copies.resize(kShown);
    copies.push_back(fmt::format("and {} more", count - kShown));
  }
  throw InputError(
      "dataset.valid has {} that training has too, which would flatter its scores\n  {}\n"
      "  keep each in one split",
      counted(count, "scan"), fmt::join(copies, "\n  "));
}

}  // namespace voxwarp
