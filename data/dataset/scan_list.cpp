#include "data/dataset/scan_list.h"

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

ScanList scans_in_csv(const std::filesystem::path& path) {
  ScanList scan_list;
  std::map<std::string, int> positions;
  const auto position_of = [&](const ScanFiles& scan) {
    const auto [entry, is_new] = positions.emplace(key_of(scan), scan_list.size());
    return is_new ? scan_list.add(scan) : entry->second;
  };
  for (const PairFiles& pair : read_pairs(path)) {
    scan_list.pairs.push_back({position_of(pair.moving), position_of(pair.fixed), pair.id});
  }
  return scan_list;
}

/// For each scan, the first of those that a group, a pair or a shared image ties it to.
std::vector<int> families_of(const ScanList& scan_list) {
  std::vector<int> family(scan_list.size());
  std::iota(family.begin(), family.end(), 0);
  const auto head_of = [&](int scan) {
    while (family[scan] != scan) scan = family[scan] = family[family[scan]];
    return scan;
  };
  const auto tie = [&](int a, int b) {
    const auto [first, second] = std::minmax({head_of(a), head_of(b)});
    family[second] = first;
  };
  for (const ListedPair& pair : scan_list.pairs) tie(pair.moving, pair.fixed);
  for (const std::vector<int>& group : scan_list.groups) {
    for (const int scan : group) tie(group.front(), scan);
  }
  std::map<std::string, int> first_with_image;
  for (int scan = 0; scan < scan_list.size(); ++scan) {
    tie(first_with_image.emplace(to_string(scan_list.scans[scan].image), scan).first->second, scan);
  }
  for (int scan = 0; scan < scan_list.size(); ++scan) family[scan] = head_of(scan);
  return family;
}

/// The part of the training data that `name` gets when validation takes a fraction or a fold.
/// Families stay whole, and the choice does not depend on the run's seed.
ScanList share_of(const ScanList& whole, const DatasetOptions& options, SplitName name) {
  const std::vector<int> family = families_of(whole);
  std::vector<int> heads;
  for (int scan = 0; scan < whole.size(); ++scan) {
    if (family[scan] == scan) heads.push_back(scan);
  }
  const bool pairs_within = !whole.pairs.empty() || options.atlas ||
                            (!whole.groups.empty() && options.groups.intra_group_prob == 1);
  const long least = pairs_within ? 1 : 2;
  const long count = std::ssize(heads);
  const SplitOptions& valid = options.split(SplitName::valid);
  if (const long needed = least * std::max(valid.folds, 2); count < needed) {
    throw InputError(
        "dataset.valid.{} needs at least {} unrelated scans, pairs or groups, and the "
        "training data has {}\n  add data, or {}",
        valid.folds > 0 ? "fold" : "fraction", needed, count,
        valid.folds > 2 ? "use fewer folds" : "remove the key to train without validation");
  }
  RandomStream({.purpose = "validation fraction"}).shuffle(heads);
  if (valid.folds > 0) {
    heads = std::vector(heads.begin() + count * (valid.fold - 1) / valid.folds,
                        heads.begin() + count * valid.fold / valid.folds);
  } else {
    heads.resize(
        std::clamp(std::lround(valid.fraction * static_cast<double>(count)), least, count - least));
  }
  std::ranges::sort(heads);

  ScanList share;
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

void pair_with_atlas(ScanList& scan_list, const ScanFiles& atlas) {
  const int fixed = scan_list.add(atlas);
  for (int moving = 0; moving < fixed; ++moving) scan_list.pairs.push_back({moving, fixed});
  scan_list.groups.clear();
}

void settle_labels(ScanList& scan_list, const SplitOptions& split, SplitName name,
                   Problems& problems) {
  if (split.labeled == false) {
    for (ScanFiles& scan : scan_list.scans) scan.label.reset();
    return;
  }
  const auto labelled = std::ranges::count_if(
      scan_list.scans, [](const ScanFiles& scan) { return scan.label.has_value(); });
  if (labelled == 0 && split.labeled == true) {
    problems.push_back(fmt::format(
        "{}.labeled is true, but no label was found for {} or any other of its scans\n  {}, or set "
        "labeled: false",
        config_path(name), to_string(scan_list.scans.front().image),
        split.pairs ? "add the columns fixed_label and moving_label"
                    : "give each label its image's name, in a labels folder beside the images'"));
  } else if (labelled > 0 && labelled < scan_list.size()) {
    log_info("{}: {} of {} scans have labels, which count only in pairs where both do",
             config_path(name), labelled, scan_list.size());
  }
}

}  // namespace

std::string config_path(SplitName name) {
  return fmt::format("dataset.{}", kSplitNames[static_cast<int>(name)]);
}

ScanList find_split(const DatasetOptions& options, SplitName name, Problems& problems) {
  const bool is_share = name != SplitName::test && options.split(SplitName::valid).is_held_out();
  const SplitName source_name = is_share ? SplitName::train : name;
  const SplitOptions& source = options.split(source_name);
  if (!source.exists()) {
    throw InputError("dataset.valid is a share of dataset.train, which has no dir");
  }
  ScanList scan_list;
  if (source.in_memory) {
    scan_list = *source.in_memory;
  } else if (source.pairs) {
    scan_list = scans_in_csv(*source.pairs);
  } else {
    const FolderSearch search{.type = options.type,
                              .split = source_name,
                              .h5 = source.h5,
                              .labels = options.split(name).labeled != false,
                              .modalities = options.channels};
    for (const std::string& dir : source.dirs) {
      add_folder(scan_list, resolve_builtin(dir), search, problems);
    }
  }
  if (scan_list.scans.empty()) throw InputError("{} has no scans", config_path(source_name));
  if (is_share) scan_list = share_of(scan_list, options, name);
  if (options.atlas && !source.pairs && !(source.in_memory && !scan_list.pairs.empty()))
    pair_with_atlas(scan_list, *options.atlas);
  settle_labels(scan_list, options.split(name), name, problems);
  return scan_list;
}

}  // namespace voxwarp
