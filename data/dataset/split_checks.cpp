// Holds a split that has been read against the config: fills in what that leaves open, and finds
// what does not fit.
#include <algorithm>
#include <set>

#include "core/log.h"
#include "core/text.h"
#include "data/dataset/summary.h"
#include "data/statistics.h"

namespace voxwarp {
namespace {

Vec3 median_spacing_mm(const SplitSummary& split, const Preprocessing& preprocessing) {
  Vec3 mm;
  for (int axis = 0; axis < 3; ++axis) {
    const auto spacing = [&](const ScanSummary* scan) {
      return along_network_axes(scan->outline.grid, preprocessing).spacing_mm()[axis];
    };
    mm[axis] = to_significant_digits(median_of(split.readable_scans(), spacing), 6);
  }
  return mm;
}

/// Masks of a stack and landmarks match by position, so scans that may meet need equally many.
void check_counts(const SplitSummary& split, Problems& problems) {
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

void check_images(const SplitSummary& split, const Preprocessing& preprocessing,
                  Problems& problems) {
  for (const ScanSummary* scan : split.readable_scans()) {
    const ScanOutline& outline = scan->outline;
    if (std::ssize(outline.intensities) != preprocessing.channels) {
      problems.push_back(fmt::format(
          "{} has {}, and dataset.channels is {}\n  give every scan as many", outline.name,
          counted(outline.intensities.size(), "channel"), preprocessing.channels));
    }
    if (scan->is_blanked) {
      problems.push_back(fmt::format(
          "every value of {} lies to one side of the window of dataset.intensity, which leaves it "
          "blank\n  choose a window in the scan's own units, or percentiles",
          outline.name));
    }
  }
}

/// Labels are compared only in a pair whose scans both have one.
void check_labels_meet(const SplitSummary& split, const SplitOptions& options, Problems& problems) {
  const std::vector<ScanFiles>& scans = split.sampler.scan_list().scans;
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
void warn_of_other_grids(const SplitSummary& split) {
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

}  // namespace

void settle_geometry(const SplitSummary& split, const DatasetOptions& options,
                     Preprocessing& into) {
  const std::vector<const ScanSummary*> scans = split.readable_scans();
  if (scans.empty()) return;
  if (!options.channels && split.name == SplitName::train)
    into.channels = static_cast<int>(scans.front()->outline.intensities.size());
  const SplitOptions& own = options.split(split.name);
  if (!into.orientation && own.h5 && !own.pairs) into.as_stored = true;
  if (!into.orientation && !into.as_stored) {
    into.orientation = orientation_of(scans.front()->outline.grid);
  }
  if (into.fit == Fit::crop_or_pad && !into.spacing_mm) {
    into.spacing_mm = median_spacing_mm(split, into);
  }
  if (split.name != SplitName::train) return;
  into.training_ranges = scans.front()->ranges;
  for (const ScanSummary* scan : scans) into.training_ranges->include(scan->ranges);
}

void settle_labels(const SplitSummary& split, const DatasetOptions& options, Preprocessing& into,
                   Problems& problems) {
  constexpr std::size_t kMostLabels = 1000;
  std::set<LabelId> ids;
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
  if (labelled == nullptr || options.preprocessing.label_kind == LabelKind::masks) return;
  const std::string where = config_path(split.name);
  const auto occurs = [&](LabelId id) { return ids.contains(id); };
  if (into.label_kind == LabelKind::classes) {
    if (with_masks != nullptr) {
      problems.push_back(
          fmt::format("the label of {} is a soft mask or a stack, where a map of ids is expected\n"
                      "  convert it, or set dataset.labels to masks",
                      with_masks->outline.name));
    } else if (std::ranges::none_of(into.label_ids, occurs)) {
      problems.push_back(fmt::format("no label of {} has any id of dataset.labels, such as {}",
                                     where, into.label_ids.front()));
    }
  } else if (into.label_kind == LabelKind::masks || with_masks != nullptr ||
             (into.fit == Fit::resize && ids == std::set<LabelId>{1})) {
    // DeepReg resizes a binary mask linearly, which makes it a soft one.
    into.label_kind = LabelKind::masks;
    if (ids.size() > 1) {
      problems.push_back(fmt::format(
          "the label maps of {} have {} ids, which would be merged into one, since {}\n  make "
          "every label a map of the same ids, or set dataset.labels to masks to merge them",
          where, ids.size(),
          with_masks != nullptr
              ? fmt::format("the label of {} is a soft mask or a stack", with_masks->outline.name)
              : "the training labels are masks"));
    }
  } else if (ids.empty()) {
    problems.push_back(fmt::format("every label of {} is zero everywhere", where));
  } else if (ids.size() > kMostLabels) {
    problems.push_back(
        fmt::format("the labels of {} have {} different ids, and the limit is {}\n  check that "
                    "they are not images, or choose some with dataset.labels",
                    where, ids.size(), kMostLabels));
  } else {
    into.label_kind = LabelKind::classes;
    into.label_ids.assign(ids.begin(), ids.end());
  }
}

void warn_of_cuts(const SplitSummary& split, const Preprocessing& preprocessing) {
  std::set<std::string> cut;
  const auto note = [&](const Placement& placement, const ScanOutline& scan) {
    if (cuts_off(placement, scan)) cut.insert(scan.name);
  };
  // Where such a moving scan will lie is not yet known.
  const bool is_pairwise = preprocessing.prealignment == Prealignment::pairwise;
  for (const ScanSummary* scan : split.readable_scans()) {
    if (!is_pairwise)
      note(place_grids(scan->outline, scan->outline, preprocessing).fixed, scan->outline);
  }
  for (const auto& [moving, fixed] : split.readable_pairs()) {
    const PairPlacement grids = place_grids(*moving, *fixed, preprocessing);
    is_pairwise ? note(grids.fixed, *fixed) : note(grids.moving, *moving);
  }
  if (cut.empty()) return;
  log_warning(
      "{}: the network's grid cuts off part of the label or mask of {} of {} scans, such as {}; a "
      "larger shape or spacing would hold more",
      config_path(split.name), cut.size(), split.scans.size(), *cut.begin());
}

void check_split(const SplitSummary& split, const SplitOptions& options,
                 const Preprocessing& preprocessing, Problems& problems) {
  check_images(split, preprocessing, problems);
  check_counts(split, problems);
  check_labels_meet(split, options, problems);
  warn_of_other_grids(split);
  // Only once the scans are aligned to a template is it known where they lie.
  if (preprocessing.prealignment != Prealignment::to_template) warn_of_cuts(split, preprocessing);
}

}  // namespace voxwarp
