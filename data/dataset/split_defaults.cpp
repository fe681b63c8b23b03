// Fills in what the config leaves open from a split that has been read.
#include <algorithm>
#include <set>

#include "core/log.h"
#include "data/dataset/survey.h"
#include "data/statistics.h"

namespace voxwarp {
namespace {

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

}  // namespace

void settle_geometry(const SplitSurvey& split, const SplitOptions& options, Preprocessing& into) {
  const std::vector<const ScanSummary*> scans = split.readable_scans();
  if (scans.empty()) return;
  if (!into.orientation && options.h5 && !options.pairs) into.as_stored = true;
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

void settle_labels(const SplitSurvey& split, Preprocessing& into, Problems& problems) {
  constexpr std::size_t kMostLabels = 1000;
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
      problems.push_back(
          fmt::format("the label of {} is a soft mask or a stack, where a map of ids is expected\n"
                      "  convert it, or set dataset.labels to masks",
                      with_masks->outline.name));
    } else if (std::ranges::none_of(into.label_ids, occurs)) {
      problems.push_back(fmt::format("no label of {} has any id of dataset.labels, such as {}",
                                     where, into.label_ids.front()));
    }
  } else if (with_masks != nullptr || (into.fit == Fit::resize && ids == std::set{1})) {
    // DeepReg resizes a binary mask linearly, which makes it a soft one.
    into.label_kind = LabelKind::masks;
    if (ids.size() > 1) {
      log_warning("{} mixes label maps with masks such as that of {}, so a map's ids are merged",
                  where, with_masks->outline.name);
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

}  // namespace voxwarp
