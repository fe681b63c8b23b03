#include "engine/inspection/inspection.h"

#include <fmt/ranges.h>

#include <map>
#include <set>

#include "core/text.h"
#include "data/statistics.h"

namespace voxwarp {
namespace {

using Scans = std::vector<const ScanSummary*>;

/// "1 x 1 x 2 to 1.2 x 1.2 x 3", by the least and the most along each axis.
template <class Measure>
std::string span_of(const Scans& scans, const Measure& measure) {
  Vec3 low = measure(*scans.front());
  Vec3 high = low;
  for (const ScanSummary* scan : scans) {
    const Vec3 own = measure(*scan);
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], own[axis]);
      high[axis] = std::max(high[axis], own[axis]);
    }
  }
  const auto text = [](const Vec3& v) {
    return fmt::format("{:.4g} x {:.4g} x {:.4g}", v.x, v.y, v.z);
  };
  return text(low) == text(high) ? text(low) : text(low) + " to " + text(high);
}

/// "a, b, c and 4 more"
std::string some_of(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t kShown = 5;
  const std::ptrdiff_t more = std::max<std::ptrdiff_t>(std::ssize(names) - kShown, 0);
  return fmt::format("{}{}", fmt::join(names.begin(), names.end() - more, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string orientations_of(const Scans& scans) {
  std::map<std::string, int> counts;
  for (const ScanSummary* scan : scans) ++counts[to_string(orientation_of(scan->outline.grid))];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [letters, count] : counts) {
    parts.push_back(counts.size() == 1 ? letters : fmt::format("{} ({})", letters, count));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string labels_of(const Scans& scans) {
  std::set<LabelId> ids;
  int labelled = 0;
  int most_masks = 0;
  for (const ScanSummary* scan : scans) {
    if (!scan->label) continue;
    ++labelled;
    if (scan->label->ids) {
      ids.insert(scan->label->ids->begin(), scan->label->ids->end());
    } else {
      most_masks = std::max(most_masks, scan->label->masks);
    }
  }
  if (labelled == 0) return "none";
  return fmt::format("for {}; {}", counted(labelled, "scan"),
                     most_masks > 0 ? fmt::format("up to {} soft masks each", most_masks)
                                    : fmt::format("ids {}", fmt::join(ids, ", ")));
}

double header_offset_mm(const ScanOutline& moving, const ScanOutline& fixed) {
  return length(moving.grid.centre_lps() - fixed.grid.centre_lps());
}

/// How far apart a pair's centres of mass lie on the network's grid, in the fixed scan's
/// millimetres.
double offset_after_placing_mm(const ScanOutline& moving, const ScanOutline& fixed,
                               const Preprocessing& preprocessing) {
  const PairPlacement grids = place_grids(moving, fixed, preprocessing);
  // The network sees the moving image resized to the fixed shape.
  const Grid seen = resized(grids.moving, grids.fixed.extent);
  return length(grids.fixed.voxel_to_lps(seen.lps_to_voxel()(moving.centre_of_mass_lps)) -
                fixed.centre_of_mass_lps);
}

/// Collects one split's doubts, each as a statement and the scans or pairs that it is true of.
class SplitAudit {
 public:
  SplitAudit(const SplitSummary& split, const Preprocessing& preprocessing,
             std::vector<std::string>& doubts)
      : split_(split),
        scans_(split.readable_scans()),
        preprocessing_(preprocessing),
        doubts_(doubts) {}

  void check_images(const Scans& usual) {
    using Ranges = TrainingRanges;
    check_against(usual, &Ranges::voxel_mm, 1.5, "a mean voxel spacing", " mm");
    check_against(usual, &Ranges::size_mm, 1.5, "a mean extent", " mm");
    if (preprocessing_.intensity.kind == IntensityScaling::Kind::window) {
      check_against(usual, &Ranges::contrast, 4, "a range of intensities", "");
    }
    note_scans("images that are constant",
               [](const ScanSummary& scan) { return scan.ranges.contrast.high == 0; });
    if (!preprocessing_.as_stored) return;
    const Orientation first = orientation_of(usual.front()->outline.grid);
    note_scans("orientation is as_stored, and these are not stored as " + to_string(first),
               [&](const ScanSummary& scan) { return orientation_of(scan.outline.grid) != first; });
  }

  void check_labels(bool ids_were_chosen) {
    const auto is_map = [](const ScanSummary& scan) { return scan.label && scan.label->ids; };
    const std::vector<LabelId>& used = preprocessing_.label_ids;
    note_ids("labels that lack ids in use", [&](const ScanSummary& scan) {
      return is_map(scan) ? without(used, *scan.label->ids) : std::vector<LabelId>{};
    });
    if (ids_were_chosen || used.empty()) return;
    note_ids("labels with ids that the training data lacks", [&](const ScanSummary& scan) {
      return is_map(scan) ? without(*scan.label->ids, used) : std::vector<LabelId>{};
    });
  }

  void check_pairs(bool are_of_one_subject) {
    if (preprocessing_.prealignment == Prealignment::pairwise ||
        preprocessing_.prealignment == Prealignment::to_template)
      return;
    if (are_of_one_subject || preprocessing_.first_guess == Alignment::header) {
      note_pairs("pairs whose centres are far apart by their headers", header_offset_mm);
    }
    note_pairs("pairs whose centres of mass start far apart, which dataset.align can mend",
               [&](const ScanOutline& moving, const ScanOutline& fixed) {
                 return offset_after_placing_mm(moving, fixed, preprocessing_);
               });
  }

 private:
  static std::vector<LabelId> without(const std::vector<LabelId>& ids,
                                      const std::vector<LabelId>& others) {
    std::vector<LabelId> rest;
    std::ranges::set_difference(ids, others, std::back_inserter(rest));
    return rest;
  }

  void note(const std::string& statement, const std::vector<std::string>& cases) {
    if (cases.empty()) return;
    doubts_.push_back(
        fmt::format("{}: {}\n  {}", config_path(split_.name), statement, some_of(cases)));
  }

  template <class Predicate>
  void note_scans(const std::string& statement, const Predicate& holds) {
    std::vector<std::string> cases;
    for (const ScanSummary* scan : scans_) {
      if (holds(*scan)) cases.push_back(scan->outline.name);
    }
    note(statement, cases);
  }

  template <class IdsOf>
  void note_ids(const std::string& statement, const IdsOf& ids_of) {
    std::vector<std::string> cases;
    for (const ScanSummary* scan : scans_) {
      const std::vector<LabelId> ids = ids_of(*scan);
      if (ids.empty()) continue;
      cases.push_back(fmt::format("{} ({})", scan->outline.name, fmt::join(ids, " ")));
    }
    note(statement, cases);
  }

  template <class Distance>
  void note_pairs(const std::string& statement, const Distance& distance_mm) {
    std::vector<std::string> cases;
    for (const auto& [moving, fixed] : split_.readable_pairs()) {
      const double mm = distance_mm(*moving, *fixed);
      if (mm <= kFarMm) continue;
      cases.push_back(fmt::format("{} to {} ({:.0f} mm)", moving->name, fixed->name, mm));
    }
    note(statement, cases);
  }

  void check_against(const Scans& usual, ValueRange TrainingRanges::*member, double factor,
                     std::string_view what, std::string_view unit) {
    const auto measure = [&](const ScanSummary* scan) { return (scan->ranges.*member).low; };
    const double median = median_of(usual, measure);
    note_scans(fmt::format("images with {} far from the usual {:.4g}{}", what, median, unit),
               [&](const ScanSummary& scan) {
                 return measure(&scan) > median * factor || measure(&scan) < median / factor;
               });
  }

  const SplitSummary& split_;
  Scans scans_;
  const Preprocessing& preprocessing_;
  std::vector<std::string>& doubts_;
};

/// Images are compared by their values, which also finds a copy under another name.
void find_repeated_images(const DatasetSummary& summary, const DatasetOptions& options,
                          std::vector<std::string>& doubts) {
  const std::string atlas = options.atlas ? to_string(options.atlas->image) : "";
  std::map<std::size_t, std::pair<SplitName, std::string>> first_seen;
  for (const SplitSummary& split : summary.splits) {
    std::map<SplitName, std::vector<std::string>> repeats;
    for (const ScanSummary* scan : split.readable_scans()) {
      const std::string& name = scan->outline.name;
      if (name == atlas) continue;
      const auto& [where, first_name] =
          first_seen.try_emplace(scan->image_hash, split.name, name).first->second;
      if (first_name != name) {
        repeats[where].push_back(fmt::format("{} (as {})", name, first_name));
      } else if (where != split.name) {
        repeats[where].push_back(name);
      }
    }
    for (const auto& [where, names] : repeats) {
      // refuse_leaks() judges those.
      if (where == SplitName::train && split.name == SplitName::valid) continue;
      doubts.push_back(fmt::format(
          "{}: {}\n  {}", config_path(split.name),
          where == split.name
              ? "images that it holds twice"
              : "images that are also in " + config_path(where) + ", which flatters their scores",
          some_of(names)));
    }
  }
}

}  // namespace

std::string describe_split(const SplitSummary& split, const Preprocessing& preprocessing) {
  const Scans scans = split.readable_scans();
  std::string text =
      fmt::format("{}: {}, {}\n", config_path(split.name), counted(split.scans.size(), "scan"),
                  counted(split.sampler.pair_count(), "pair"));
  if (scans.empty()) return text;
  const auto add = [&](std::string_view name, const std::string& value) {
    text += fmt::format("  {:<13}{}\n", name, value);
  };
  const auto grid_of = [&](const ScanSummary& scan) {
    return along_network_axes(scan.outline.grid, preprocessing);
  };
  add("voxels", span_of(scans, [&](const auto& scan) { return Vec3::of(grid_of(scan).extent); }));
  add("spacing",
      span_of(scans, [&](const auto& scan) { return grid_of(scan).spacing_mm(); }) + " mm");
  add("orientation", orientations_of(scans));
  add("labels", labels_of(scans));
  double by_headers = 0;
  double once_placed = 0;
  for (const auto& [moving, fixed] : split.readable_pairs()) {
    by_headers = std::max(by_headers, header_offset_mm(*moving, *fixed));
    once_placed = std::max(once_placed, offset_after_placing_mm(*moving, *fixed, preprocessing));
  }
  add("pairs", fmt::format("centres up to {:.0f} mm apart by their headers; centres of mass up to "
                           "{:.0f} mm once placed",
                           by_headers, once_placed));
  return text;
}

std::vector<std::string> find_doubts(const DatasetSummary& summary, const DatasetOptions& options) {
  std::vector<std::string> doubts;
  find_repeated_images(summary, options, doubts);
  Scans usual;
  for (const SplitSummary& split : summary.splits) {
    if (usual.empty()) usual = split.readable_scans();
    if (usual.empty()) continue;
    SplitAudit audit(split, summary.preprocessing, doubts);
    audit.check_images(usual);
    audit.check_labels(options.preprocessing.label_kind.has_value());
    audit.check_pairs(options.type != DatasetType::unpaired);
  }
  return doubts;
}

}  // namespace voxwarp
