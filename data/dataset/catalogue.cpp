#include "data/dataset/catalogue.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/error.h"
#include "core/log.h"
#include "core/random.h"
#include "data/dataset/sample_data.h"
#include "data/dataset/scan_cache.h"
#include "data/io/pairs_file.h"

namespace voxwarp {
namespace {

Catalogue catalogue_of_csv(const std::filesystem::path& path) {
  Catalogue catalogue;
  std::map<std::string, int> positions;
  const auto position_of = [&](const ScanFiles& scan) {
    const auto [entry, is_new] = positions.emplace(key_of(scan), catalogue.size());
    return is_new ? catalogue.add(scan) : entry->second;
  };
  for (const PairFiles& pair : read_pairs(path)) {
    catalogue.pairs.push_back({position_of(pair.moving), position_of(pair.fixed), pair.id});
  }
  return catalogue;
}

/// For each scan, the first of those that a group, a pair or a shared image ties it to.
std::vector<int> families_of(const Catalogue& catalogue) {
  std::vector<int> family(catalogue.size());
  std::iota(family.begin(), family.end(), 0);
  const auto head_of = [&](int scan) {
    while (family[scan] != scan) scan = family[scan] = family[family[scan]];
    return scan;
  };
  const auto tie = [&](int a, int b) {
    const auto [first, second] = std::minmax({head_of(a), head_of(b)});
    family[second] = first;
  };
  for (const ListedPair& pair : catalogue.pairs) tie(pair.moving, pair.fixed);
  for (const std::vector<int>& group : catalogue.groups) {
    for (const int scan : group) tie(group.front(), scan);
  }
  std::map<std::string, int> first_with_image;
  for (int scan = 0; scan < catalogue.size(); ++scan) {
    tie(first_with_image.emplace(to_string(catalogue.scans[scan].image), scan).first->second, scan);
  }
  for (int scan = 0; scan < catalogue.size(); ++scan) family[scan] = head_of(scan);
  return family;
}

/// The part of the training data that `name` gets when validation takes a fraction of it. Families
/// stay whole, and the choice does not depend on the run's seed.
Catalogue share_of(const Catalogue& whole, const DatasetOptions& options, SplitName name) {
  const std::vector<int> family = families_of(whole);
  std::vector<int> heads;
  for (int scan = 0; scan < whole.size(); ++scan) {
    if (family[scan] == scan) heads.push_back(scan);
  }
  const bool pairs_within = !whole.pairs.empty() || options.atlas ||
                            (!whole.groups.empty() && options.groups.intra_group_prob == 1);
  const long least = pairs_within ? 1 : 2;
  const long count = std::ssize(heads);
  if (count < 2 * least) {
    throw InputError(
        "dataset.valid.fraction needs at least {} unrelated scans, pairs or groups, and the "
        "training data has {}\n  add data, or remove the key to train without validation",
        2 * least, count);
  }
  RandomStream({.purpose = "validation fraction"}).shuffle(heads);
  const double wanted = options.split(SplitName::valid).fraction * static_cast<double>(count);
  heads.resize(std::clamp(std::lround(wanted), least, count - least));
  std::ranges::sort(heads);

  Catalogue share;
  std::vector<int> position(whole.size(), -1);
  for (int scan = 0; scan < whole.size(); ++scan) {
    if (std::ranges::binary_search(heads, family[scan]) == (name == SplitName::valid)) {
      position[scan] = share.add(whole.scans[scan]);
    }
  }
  for (const ListedPair& pair : whole.pairs) {
    if (position[pair.fixed] < 0) continue;
    share.pairs.push_back({position[pair.moving], position[pair.fixed], pair.id});
  }
  for (std::vector<int> group : whole.groups) {
    for (int& scan : group) scan = position[scan];
    if (group.front() >= 0) share.groups.push_back(group);
  }
  return share;
}

void pair_with_atlas(Catalogue& catalogue, const ScanFiles& atlas) {
  const int fixed = catalogue.add(atlas);
  for (int moving = 0; moving < fixed; ++moving) catalogue.pairs.push_back({moving, fixed});
  catalogue.groups.clear();
}

void settle_labels(Catalogue& catalogue, const SplitOptions& split, SplitName name,
                   Problems& problems) {
  if (split.labeled == false) {
    for (ScanFiles& scan : catalogue.scans) scan.label.reset();
    return;
  }
  const auto labelled = std::ranges::count_if(
      catalogue.scans, [](const ScanFiles& scan) { return scan.label.has_value(); });
  if (labelled == 0 && split.labeled == true) {
    problems.push_back(fmt::format(
        "{}.labeled is true, but no label was found for {} or any other of its scans\n  {}, or set "
        "labeled: false",
        config_path(name), to_string(catalogue.scans.front().image),
        split.pairs ? "add the columns fixed_label and moving_label"
                    : "give each label its image's name, in a labels folder beside the images'"));
  } else if (labelled > 0 && labelled < catalogue.size()) {
    log_info("{}: {} of {} scans have labels, which count only in pairs where both do",
             config_path(name), labelled, catalogue.size());
  }
}

}  // namespace

std::string config_path(SplitName name) {
  return fmt::format("dataset.{}", kSplitNames[static_cast<int>(name)]);
}

Catalogue find_split(const DatasetOptions& options, SplitName name, Problems& problems) {
  const bool is_share = name != SplitName::test && options.split(SplitName::valid).fraction > 0;
  const SplitName source_name = is_share ? SplitName::train : name;
  const SplitOptions& source = options.split(source_name);
  if (!source.exists()) {
    throw InputError("dataset.valid.fraction is a share of dataset.train, which has no dir");
  }
  Catalogue catalogue;
  if (source.pairs) {
    catalogue = catalogue_of_csv(*source.pairs);
  } else {
    const FolderSearch search{.type = options.type,
                              .split = source_name,
                              .h5 = source.h5,
                              .labels = options.split(name).labeled != false,
                              .modalities = options.channels};
    for (const std::string& dir : source.dirs) {
      add_folder(catalogue, resolve_builtin(dir), search, problems);
    }
  }
  if (catalogue.scans.empty()) throw InputError("{} has no scans", config_path(source_name));
  if (is_share) catalogue = share_of(catalogue, options, name);
  if (options.atlas && !source.pairs) pair_with_atlas(catalogue, *options.atlas);
  settle_labels(catalogue, options.split(name), name, problems);
  return catalogue;
}

}  // namespace voxwarp
