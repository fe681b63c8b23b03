#include "data/dataset/survey.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <set>

#include "core/error.h"
#include "core/log.h"
#include "data/dataset/memory_limit.h"

namespace voxwarp::data {
namespace {

/// Throws if a label or mask is no part of its image's world, as when a tool dropped its header.
void expect_overlap(const VolumeSource& source, const Grid& grid, const Scan& scan) {
  const Grid& image = scan.image.grid;
  if (image.contains_voxel(image.lps_to_voxel()(grid.centre_lps())) ||
      grid.contains_voxel(grid.lps_to_voxel()(image.centre_lps()))) {
    return;
  }
  throw InputError(
      "{} lies {:.0f} mm away from its image {}\n  check that they belong together, and copy the "
      "image's header to it",
      to_string(source), length(grid.centre_lps() - image.centre_lps()), scan.name);
}

ScanSummary summarise(const ScanFiles& files, const Scan& scan,
                      const Preprocessing& preprocessing) {
  const std::vector<float>& values = scan.image.values;
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                               values.size() * sizeof(float));
  ScanSummary summary{.outline = outline_of(scan, preprocessing),
                      .ranges = TrainingRanges::of(scan.image),
                      .points = scan.points_lps.size(),
                      .bytes = bytes_of(scan),
                      .fingerprint = std::hash<std::string_view>{}(bytes)};
  summary.outline.centre_of_mass_lps = centre_of_mass_lps(scan.image, summary.outline.intensity);
  if (scan.mask) expect_overlap(*files.mask, scan.mask->grid, scan);
  if (scan.label) {
    expect_overlap(*files.label, scan.label->grid, scan);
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

void read_scans(SplitSurvey& split, Survey& survey, int threads) {
  const Catalogue& catalogue = split.sampler.catalogue();
  split.scans.resize(catalogue.size());
  Problems errors(catalogue.size());
  const auto read = [&](int scan) {
    const ScanFiles& files = catalogue.scans[scan];
    try {
      split.scans[scan] = summarise(files, *survey.cache->get(files), survey.preprocessing);
    } catch (const InputError& error) {
      errors[scan] = error.what();
    }
  };
  // An atlas comes last and is used most, so the last scan has first claim on the cache.
  const int last = catalogue.size() - 1;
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
  survey.problems.insert(survey.problems.end(), errors.begin(), errors.end());
}

Vec3 median_spacing_mm(const SplitSurvey& split, const Preprocessing& preprocessing) {
  Vec3 mm;
  for (int axis = 0; axis < 3; ++axis) {
    const auto spacing = [&](const ScanSummary* scan) {
      return along_network_axes(scan->outline.grid, preprocessing).spacing_mm()[axis];
    };
    mm[axis] = to_significant_digits(median_of(split.readable_scans(), spacing), 6);
  }
  return mm;
}

void settle_geometry(const SplitSurvey& split, const SplitOptions& options, Preprocessing& into) {
  const std::vector<const ScanSummary*> scans = split.readable_scans();
  if (scans.empty()) return;
  if (!into.orientation && options.h5 && !options.pairs) into.as_stored = true;
  if (!into.orientation && !into.as_stored)
    into.orientation = orientation_of(scans.front()->outline.grid);
  if (into.fit == Fit::crop_or_pad && !into.spacing_mm) {
    into.spacing_mm = median_spacing_mm(split, into);
  }
  if (split.name != SplitName::train) return;
  into.training_ranges = scans.front()->ranges;
  for (const ScanSummary* scan : scans) into.training_ranges->include(scan->ranges);
}

void settle_labels(const SplitSurvey& split, Survey& survey) {
  constexpr std::size_t kMostLabels = 1000;
  Preprocessing& into = survey.preprocessing;
  std::set<int> ids;
  const ScanSummary* labelled = nullptr;
  const ScanSummary* with_masks = nullptr;
  for (const ScanSummary* scan : split.readable_scans()) {
    if (!scan->label) continue;
    labelled = scan;
    if (const auto& own = scan->label->ids) {
      ids.insert(own->begin(), own->end());
    } else {
      with_masks = scan;
    }
  }
  if (labelled == nullptr || into.label_kind == LabelKind::masks) return;
  const std::string where = config_path(split.name);
  const auto occurs = [&](int id) { return ids.contains(id); };
  if (into.label_kind == LabelKind::classes) {
    if (with_masks != nullptr) {
      survey.problems.push_back(
          fmt::format("the label of {} is a soft mask or a stack, where a map of ids is expected\n "
                      " convert it, or set dataset.labels to masks",
                      with_masks->outline.name));
    } else if (std::ranges::none_of(into.label_ids, occurs)) {
      survey.problems.push_back(
          fmt::format("no label of {} has any id of dataset.labels, such as {}", where,
                      into.label_ids.front()));
    }
  } else if (with_masks != nullptr || (into.fit == Fit::resize && ids == std::set{1})) {
    // DeepReg resizes a binary mask linearly, which makes it a soft one.
    into.label_kind = LabelKind::masks;
    if (ids.size() > 1) {
      log_warning("{} mixes label maps with masks such as that of {}, so a map's ids are merged",
                  where, with_masks->outline.name);
    }
  } else if (ids.empty()) {
    survey.problems.push_back(fmt::format("every label of {} is zero everywhere", where));
  } else if (ids.size() > kMostLabels) {
    survey.problems.push_back(
        fmt::format("the labels of {} have {} different ids, and the limit is {}\n  check that "
                    "they are not images, or choose some with dataset.labels",
                    where, ids.size(), kMostLabels));
  } else {
    into.label_kind = LabelKind::classes;
    into.label_ids.assign(ids.begin(), ids.end());
  }
}

/// Masks of a stack and landmarks match by position, so scans that may meet need equally many.
void check_counts(const SplitSurvey& split, Problems& problems) {
  const auto check = [&](const std::vector<int>& pool, std::string_view what, auto count_of) {
    const ScanSummary* first = nullptr;
    for (const int position : pool) {
      const auto& scan = split.scans[position];
      if (!scan || count_of(*scan) == 0) continue;
      if (first == nullptr) first = &*scan;
      if (count_of(*scan) == count_of(*first)) continue;
      problems.push_back(fmt::format(
          "{} has {} {} and {} has {}\n  the scans of a pair need equally many", scan->outline.name,
          count_of(*scan), what, first->outline.name, count_of(*first)));
    }
  };
  for (const std::vector<int>& pool : split.sampler.pools()) {
    check(pool, "masks in its label",
          [](const ScanSummary& scan) { return scan.label ? scan.label->masks : 0; });
    check(pool, "points", [](const ScanSummary& scan) { return scan.points; });
  }
}

/// Labels are compared only in a pair whose scans both have one.
void check_labels_meet(const SplitSurvey& split, const SplitOptions& options, Problems& problems) {
  const std::vector<ScanFiles>& scans = split.sampler.catalogue().scans;
  const auto is_labelled = [&](int scan) { return scans[scan].label.has_value(); };
  std::ptrdiff_t most = 0;
  for (const std::vector<int>& pool : split.sampler.pools()) {
    most = std::max(most, std::ranges::count_if(pool, is_labelled));
  }
  if (most != 1) return;
  const std::string text =
      config_path(split.name) + " has labels, but no pair has one for both scans";
  if (options.labeled == true) {
    problems.push_back(text + "\n  add the missing labels, or set labeled: false");
  } else {
    log_warning("{}", text);
  }
}

/// That is right for a label drawn on a resampled image, and wrong if a tool changed its header.
void warn_of_other_grids(const SplitSurvey& split) {
  std::vector<const ScanSummary*> scans = split.readable_scans();
  std::erase_if(scans, [](const ScanSummary* scan) {
    return !scan->label || same_grid(scan->label->grid, scan->outline.grid, 0.1);
  });
  if (scans.empty()) return;
  log_warning(
      "{}: the labels of {} of {} scans lie on another grid than their image, such as that of {}; "
      "each is placed by its own header",
      config_path(split.name), scans.size(), split.scans.size(), scans.front()->outline.name);
}

void warn_of_cuts(const SplitSurvey& split, const Preprocessing& preprocessing) {
  std::set<std::string> cut;
  const auto note = [&](const Placement& placement, const ScanOutline& scan) {
    if (cuts_off(placement, scan)) cut.insert(scan.name);
  };
  for (const ScanSummary* scan : split.readable_scans()) {
    note(place_grids(scan->outline, scan->outline, preprocessing).fixed, scan->outline);
  }
  for (const auto& [moving, fixed] : split.readable_pairs()) {
    note(place_grids(*moving, *fixed, preprocessing).moving, *moving);
  }
  if (cut.empty()) return;
  log_warning(
      "{}: the network's grid cuts off part of the label or mask of {} of {} scans, such as {}; a "
      "larger shape or spacing would hold more",
      config_path(split.name), cut.size(), split.scans.size(), *cut.begin());
}

}  // namespace

std::vector<const ScanSummary*> SplitSurvey::readable_scans() const {
  std::vector<const ScanSummary*> readable;
  for (const auto& scan : scans) {
    if (scan) readable.push_back(&*scan);
  }
  return readable;
}

std::vector<std::pair<const ScanOutline*, const ScanOutline*>> SplitSurvey::readable_pairs() const {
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

Survey survey_dataset(const DatasetOptions& options, const std::vector<SplitName>& splits,
                      int threads) {
  Survey survey{.preprocessing = options.preprocessing,
                .cache = std::make_shared<ScanCache>(kMegabyte * cache_capacity_mb(options),
                                                     options.point_space)};
  for (const SplitName name : splits) {
    if (!options.split(name).exists()) continue;
    try {
      survey.splits.push_back(
          {name, PairSampler(find_split(options, name, survey.problems), options.groups, name)});
    } catch (const InputError& error) {
      survey.problems.emplace_back(error.what());
      continue;
    }
    SplitSurvey& split = survey.splits.back();
    read_scans(split, survey, threads);
    settle_geometry(split, options.split(name), survey.preprocessing);
    settle_labels(split, survey);
    check_counts(split, survey.problems);
    check_labels_meet(split, options.split(name), survey.problems);
    warn_of_other_grids(split);
    warn_of_cuts(split, survey.preprocessing);
  }
  // Splits may share a folder, and with it a problem.
  std::set<std::string> seen;
  std::erase_if(survey.problems,
                [&](const std::string& text) { return !seen.insert(text).second; });
  return survey;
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

}  // namespace voxwarp::data
