#include "engine/inspection/fingerprint.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>

#include "core/error.h"
#include "core/log.h"
#include "data/dataset/leaks.h"
#include "data/dataset/named_files.h"
#include "data/dataset/sample_data.h"
#include "data/statistics.h"
#include "engine/groups/network_template.h"
#include "engine/inspection/inspection.h"
#include "engine/inspection/pair_contrast.h"
#include "engine/optimisation/pyramid.h"
#include "engine/training/training_job.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using Scans = std::vector<const ScanSummary*>;

SplitOptions split_in(const fs::path& folder) {
  if (const auto pairs = find_entry(folder, "pairs.csv")) return {.pairs = pairs};
  return {.dirs = {folder}};
}

bool can_spare_validation(const DatasetOptions& options) {
  constexpr int kLeastScans = 4;
  // The summary will say all there is to say about the folders.
  const MutedLog muted;
  Problems problems;
  try {
    return find_split(options, SplitName::train, problems).size() >= kLeastScans;
  } catch (const InputError&) {
    // There are too few groups, or every pair is tied to every other.
    return false;
  }
}

/// Enough to read the data with; the grid is chosen afterwards.
DatasetOptions find_splits(const fs::path& root, bool uses_labels) {
  const std::array<std::vector<std::string_view>, 3> folder_names = {
      {{"train", "training"}, {"valid", "val", "validation"}, {"test", "testing"}}};
  constexpr Extent kHoldsAnyScan = Extent::cube(1 << 16);
  DatasetOptions options{.preprocessing = {kHoldsAnyScan, kHoldsAnyScan, Fit::crop_or_pad}};
  options.preprocessing.intensity = IntensityScaling::usual_percentiles();
  for (std::size_t split = 0; split < folder_names.size(); ++split) {
    for (const std::string_view name : folder_names[split]) {
      if (const auto folder = find_entry(root, name)) options.splits[split] = split_in(*folder);
    }
  }
  auto& [train, valid, test] = options.splits;
  if (!train.exists()) train = split_in(root);
  // A list of pairs needs no layout.
  const auto* const in_folders = std::ranges::find_if(
      options.splits, [](const SplitOptions& split) { return !split.dirs.empty(); });
  if (in_folders != options.splits.end()) {
    const FolderSearch layout = guess_layout(in_folders->dirs.front());
    options.type = layout.type;
    for (SplitOptions& split : options.splits) split.h5 = layout.h5;
  }
  if (!valid.exists()) {
    valid.fraction = 0.15;
    if (!can_spare_validation(options)) valid.fraction = 0;
  }
  for (SplitOptions& split : options.splits) {
    if (!uses_labels && &split != &test) split.labeled = false;
    if (!split.exists()) split = {};
  }
  return options;
}

bool is_ct(const ScanSummary* scan) { return looks_like_ct(scan->outline.intensities[0].origin); }

IntensityScaling intensity_for(const Scans& scans) {
  if (!std::ranges::all_of(scans, is_ct)) return {IntensityScaling::Kind::foreground};
  const double brightest = median_of(scans, [](const ScanSummary* scan) {
    return scan->outline.intensities[0].origin + scan->outline.intensities[0].width;
  });
  return {IntensityScaling::Kind::window, -1000,
          100 * std::clamp(std::ceil(brightest / 100), 2.0, 15.0)};
}

void choose_alignment(const Fingerprint& data, Preprocessing& into) {
  const DatasetSummary& summary = data.summary;
  if (!data.has_own_pairs()) {
    const auto is_slice = [](const ScanSummary* scan) {
      return thin_axis(scan->outline.grid).has_value();
    };
    if (std::ranges::any_of(summary.splits[0].readable_scans(), is_slice)) {
      into.first_guess = Alignment::mass;
    } else {
      into.prealignment = Prealignment::to_template;
    }
    return;
  }
  // Scans of one subject often share the scanner's coordinates, which no search would improve on.
  for (const SplitSummary& split : summary.splits) {
    for (const auto& [moving, fixed] : split.readable_pairs()) {
      const double far_mm = std::min(kFarMm, std::cbrt(volume_mm3(fixed->grid)) / 4);
      if (length(moving->grid.centre_lps() - fixed->grid.centre_lps()) > far_mm ||
          length(moving->centre_of_mass_lps - fixed->centre_of_mass_lps) > far_mm)
        into.prealignment = Prealignment::pairwise;
    }
  }
  if (into.prealignment == Prealignment::none) into.first_guess = Alignment::header;
}

/// A network's filters depend on the order of its axes, and most of all on which one crosses thick
/// slices.
void choose_axes(const Preprocessing* trained, Fingerprint& data) {
  Preprocessing& chosen = data.summary.preprocessing;
  if (chosen.as_stored) return;
  const Scans scans = data.training().readable_scans();
  Orientation& orientation = chosen.orientation.value();
  const bool is_own = chosen.prealignment != Prealignment::to_template;
  std::optional<int> thick =
      thick_axis(along_network_axes(scans.front()->outline.grid, chosen).spacing_mm());
  if (trained != nullptr && trained->orientation) {
    const std::optional<int> known = trained->slice_axis
                                         ? trained->slice_axis
                                         : thick_axis(trained->spacing_mm.value_or(Vec3::all(1)));
    if (!thick || !known ||
        orientation.lps_axis[*thick] == trained->orientation->lps_axis[*known]) {
      orientation = *trained->orientation;
    } else {
      const Orientation own = orientation;
      for (int axis = 0; axis < 3; ++axis) {
        const int from = (axis + *thick - *known + 3) % 3;
        orientation.lps_axis[axis] = own.lps_axis[from];
        orientation.reversed[axis] = own.reversed[from];
      }
    }
    thick = thick_axis(along_network_axes(scans.front()->outline.grid, chosen).spacing_mm());
  }
  if (is_own) chosen.slice_axis = thick;
  chosen.spacing_mm.reset();
  settle_geometry(data.training(), data.options, chosen);
  // The grid lies on each fixed scan, whose slices then stay as they are. Otherwise, detail is of
  // use only if both scans of a pair have it.
  for (int axis = 0; axis < 3 && data.has_own_pairs(); ++axis) {
    const auto spacing = [&](const auto& pair) {
      const auto of = [&](const ScanOutline* scan) {
        return along_network_axes(scan->grid, chosen).spacing_mm()[axis];
      };
      return axis == thick ? of(pair.second) : std::max(of(pair.first), of(pair.second));
    };
    chosen.spacing_mm.value()[axis] =
        to_significant_digits(median_of(data.training().readable_pairs(), spacing), 6);
  }
}

/// Whether the template moves the scans hardly further than centring does, as when each was cropped
/// around one structure. Centring then keeps their voxels as they are, which a turn would blur.
bool are_cropped_alike(DatasetSummary summary, int threads) {
  constexpr double kMostVoxels = 3;
  const MutedLog muted;
  summary.splits.erase(summary.splits.begin() + 1, summary.splits.end());
  summary.preprocessing.searches_pose = false;
  align_scans_to_template(summary, threads);
  const Scans scans = summary.splits[0].readable_scans();
  const auto to_template = [](const ScanSummary* scan) {
    return scan->outline.from_template.value().inverse();
  };
  Vec3 middle;
  for (const ScanSummary* scan : scans)
    middle = middle + (1 / static_cast<double>(scans.size())) *
                          to_template(scan)(scan->outline.grid.centre_lps());
  const auto moved_voxels = [&](const ScanSummary* scan) {
    const Grid& grid = scan->outline.grid;
    double total_mm = 0;
    for (int axis = 0; axis < 3; ++axis) {
      for (const double side : {-0.25, 0.25}) {
        const Vec3 arm = side * grid.extent[axis] * grid.voxel_to_lps.linear.columns[axis];
        total_mm += length(to_template(scan)(grid.centre_lps() + arm) - (middle + arm));
      }
    }
    return total_mm / 6 / spacing_for(grid);
  };
  return median_of(scans, moved_voxels) < kMostVoxels;
}

/// From a scan's world to millimetres along the network's axes, from the middle of its grid.
Affine to_network_mm(const ScanOutline& scan, const ScanOutline& fixed,
                     Preprocessing preprocessing) {
  preprocessing.moving_shape = preprocessing.fixed_shape = {};
  return Affine{Matrix3::diagonal(preprocessing.spacing_mm.value()), {}} *
         place_grids(scan, fixed, preprocessing).moving.lps_to_voxel();
}

Vec3 reach_of(const VoxelBox& box) {
  Vec3 reach;
  for (int axis = 0; axis < 3; ++axis) reach[axis] = std::max(-box.low[axis], box.high[axis]);
  return reach;
}

/// Calls visit(scan, fixed) for each scan by itself, and for each moving scan with its partner. A
/// moving scan that is yet to be aligned will lie where its partner does.
template <class Visit>
void for_each_placing(const DatasetSummary& summary, const Visit& visit) {
  const bool is_pairwise = summary.preprocessing.prealignment == Prealignment::pairwise;
  for (const SplitSummary& split : summary.splits) {
    for (const ScanSummary* scan : split.readable_scans()) {
      if (!is_pairwise) visit(scan->outline, scan->outline);
    }
    for (const auto& [moving, fixed] : split.readable_pairs())
      visit(is_pairwise ? *fixed : *moving, *fixed);
  }
}

/// All the labels and masks, with room for new scans to differ; without labels, a whole scan.
Vec3 region_of(const Fingerprint& data) {
  const Preprocessing& preprocessing = data.summary.preprocessing;
  Vec3 marked;
  for_each_placing(data.summary, [&](const ScanOutline& scan, const ScanOutline& fixed) {
    for (const auto& box : {scan.label_box, scan.mask_box}) {
      if (!box) continue;
      const Vec3 reach =
          reach_of(carried(*box, to_network_mm(scan, fixed, preprocessing) * scan.boxes_to_lps()));
      for (int axis = 0; axis < 3; ++axis) marked[axis] = std::max(marked[axis], 2 * reach[axis]);
    }
  });
  Vec3 region;
  for (int axis = 0; axis < 3; ++axis) {
    const double whole = median_of(data.training().readable_scans(), [&](const ScanSummary* scan) {
      const Grid grid = along_network_axes(scan->outline.grid, preprocessing);
      return grid.extent[axis] * grid.spacing_mm()[axis];
    });
    const double wanted = data.variation ? marked[axis] + 3 * data.variation->overall_mm : whole;
    region[axis] = std::max(marked[axis], std::min(wanted, whole));
  }
  return region;
}

/// By id, with centres in the scan's world.
using MomentsById = std::map<LabelId, LabelMoments>;

MomentsById moments_of(const Image& label) {
  MomentsById found;
  const Extent extent = label.extent();
  const double voxel_mm3 = std::abs(label.grid.voxel_to_lps.linear.determinant());
  LabelMoments* latest = nullptr;
  for (int k = 0; k < extent.k; ++k) {
    for (int j = 0; j < extent.j; ++j) {
      for (int i = 0; i < extent.i; ++i) {
        const auto id = label.id_of(label.at(i, j, k));
        if (id == 0) continue;
        if (latest == nullptr || latest->id != id)
          latest = &found.try_emplace(id, LabelMoments{.id = id, .sprawl = 0}).first->second;
        const Vec3 at = label.grid.voxel_to_lps.linear * Vec3::of(i, j, k);
        latest->centre_mm = latest->centre_mm + voxel_mm3 * at;
        latest->sprawl += voxel_mm3 * dot(at, at);
        latest->volume_mm3 += voxel_mm3;
      }
    }
  }
  const double within_voxel = dot(label.grid.spacing_mm(), label.grid.spacing_mm()) / 12;
  for (auto& [id, own] : found) {
    const Vec3 mean = (1 / own.volume_mm3) * own.centre_mm;
    own.centre_mm = mean + label.grid.voxel_to_lps.offset;
    own.sprawl = std::sqrt(own.sprawl / own.volume_mm3 - dot(mean, mean) + within_voxel) /
                 std::cbrt(own.volume_mm3);
  }
  return found;
}

/// The median, as the standard deviation along one axis that would give it.
double deviation_of(const std::vector<double>& distances) {
  return distances.empty() ? 0 : median_of(distances, std::identity()) / 1.54;
}

void measure_labels(Fingerprint& data) {
  const SplitSummary& split = data.training();
  const Preprocessing& preprocessing = data.summary.preprocessing;
  std::map<const ScanOutline*, MomentsById> by_scan;
  std::map<LabelId, std::vector<LabelMoments>> by_id;
  for (std::size_t n = 0; n < split.scans.size(); ++n) {
    if (!split.scans[n].value().label) continue;
    const ScanOutline& outline = split.scans[n].value().outline;
    by_scan[&outline] =
        moments_of(data.summary.cache->get(split.sampler.scan_list().scans[n])->label.value());
    const Affine placing = to_network_mm(outline, outline, preprocessing);
    for (const auto& [id, own] : by_scan[&outline])
      by_id[id].push_back({id, placing(own.centre_mm), own.volume_mm3, own.sprawl});
  }
  std::vector<LabelMoments> usual;
  std::vector<double> from_usual;
  for (const auto& [id, all] : by_id) {
    LabelMoments& mean =
        usual.emplace_back(LabelMoments{.id = id, .sprawl = median_of(all, &LabelMoments::sprawl)});
    for (const LabelMoments& own : all) {
      mean.centre_mm = mean.centre_mm + (1 / static_cast<double>(all.size())) * own.centre_mm;
      mean.volume_mm3 += own.volume_mm3 / static_cast<double>(by_scan.size());
    }
    for (const LabelMoments& own : all)
      from_usual.push_back(length(own.centre_mm - mean.centre_mm));
  }
  std::vector<double> in_pairs;
  std::vector<double> log_ratios;
  for (const auto& [moving, fixed] : split.readable_pairs()) {
    for (const auto& [id, own] : by_scan[moving]) {
      if (!by_scan[fixed].contains(id)) continue;
      log_ratios.push_back(std::abs(std::log(own.volume_mm3 / by_scan[fixed][id].volume_mm3)));
      in_pairs.push_back(
          length(to_network_mm(*moving, *fixed, preprocessing)(own.centre_mm) -
                 to_network_mm(*fixed, *fixed, preprocessing)(by_scan[fixed][id].centre_mm)));
    }
  }
  data.variation = {deviation_of(in_pairs) / std::sqrt(2.0), deviation_of(from_usual),
                    log_ratios.empty() ? 0 : median_of(log_ratios, std::identity())};
  for (const LabelMoments& label : usual) data.variation->volume_mm3 += label.volume_mm3;
  data.mirrored_ids = match_mirror_images(usual, data.sideways_axis());
}

/// A training scan's label map, or else its scaled image, on a small grid along the network's axes
/// that has their centre of mass in its middle.
Image centred_thumbnail(const Fingerprint& data, std::size_t position) {
  constexpr int kSide = 40;
  const ScanOutline& outline = data.training().scans[position].value().outline;
  const auto scan = data.summary.cache->get(data.training().sampler.scan_list().scans[position]);
  Vec3 middle = outline.centre_of_mass_lps;
  if (data.variation) {
    double volume = 0;
    for (const auto& [id, own] : moments_of(scan->label.value()))
      middle = middle + own.volume_mm3 / (volume += own.volume_mm3) * (own.centre_mm - middle);
  }
  Grid grid{Extent::cube(kSide),
            {to_network_mm(outline, outline, data.summary.preprocessing).inverse().linear *
                 Matrix3::diagonal((1.0 / kSide) * data.region_mm),
             {}}};
  grid.voxel_to_lps.offset = middle - grid.centre_lps();
  if (data.variation) return resample(scan->label.value(), {}, grid, {Interpolation::nearest});
  Image image = resample(scan->image, {}, grid, {.fill = -HUGE_VALF}).channel(0);
  for (float& value : image.values) value = outline.intensities[0](value);
  return image;
}

/// Holds the mirror images against the other subjects. Whole scans can differ too much for that to
/// show anything, so without labels each must also be nearly its own mirror image.
bool is_symmetric(const Fingerprint& data) {
  constexpr std::size_t kMostScans = 24;
  constexpr double kMostAsymmetry = 1.15;
  constexpr double kLeastCorrelation = 0.8;
  std::vector<std::size_t> usable;
  for (std::size_t n = 0; n < data.training().scans.size(); ++n) {
    if (!data.variation || data.training().scans[n].value().label) usable.push_back(n);
  }
  std::vector<Image> scans(std::min(usable.size(), kMostScans));
  for (std::size_t n = 0; n < scans.size(); ++n)
    scans[n] = centred_thumbnail(data, usable[n * usable.size() / scans.size()]);
  const int axis = data.sideways_axis();
  if (data.variation) return asymmetry_of(scans, axis, data.mirrored_ids) < kMostAsymmetry;
  const auto correlation = [&](const Image& scan) { return mirror_correlation(scan, axis); };
  return median_of(scans, correlation) > kLeastCorrelation &&
         asymmetry_of(scans, axis, std::nullopt) < kMostAsymmetry;
}

}  // namespace

bool Fingerprint::has_labels() const {
  return std::ranges::any_of(training().readable_scans(),
                             [](const ScanSummary* scan) { return scan->label.has_value(); });
}

int Fingerprint::sideways_axis() const {
  const std::array<int, 3> axes =
      summary.preprocessing.orientation.value_or(Orientation{}).lps_axis;
  return static_cast<int>(std::ranges::find(axes, 0) - axes.begin());
}

Fingerprint fingerprint_of(const std::string& dir, const SuggestOptions& options, int threads,
                           const Preprocessing* trained) {
  const auto start = std::chrono::steady_clock::now();
  Fingerprint data{
      find_splits(fs::absolute(resolve_builtin(dir)).lexically_normal(), options.uses_labels)};
  DatasetSummary& summary = data.summary = summarise_dataset(
      data.options, {SplitName::train, SplitName::valid, SplitName::test}, threads);
  throw_if_any(summary.problems);
  refuse_leaks(summary, data.options);
  const Scans scans = data.training().readable_scans();
  data.mixes_modalities = std::ranges::any_of(scans, is_ct) && !std::ranges::all_of(scans, is_ct);
  if (data.has_own_pairs() && pairs_differ_in_contrast(data.training(), *summary.cache))
    data.mixes_modalities = true;
  Preprocessing& preprocessing = summary.preprocessing;
  preprocessing.intensity = intensity_for(scans);
  choose_alignment(data, preprocessing);
  choose_axes(trained, data);
  if (options.any_contrast || data.mixes_modalities) preprocessing.align_loss = "mind";
  for (SplitSummary& split : summary.splits) {
    for (std::size_t n = 0; n < split.scans.size(); ++n) {
      const auto scan = summary.cache->get(split.sampler.scan_list().scans[n]);
      ScanOutline& outline = split.scans[n].value().outline;
      outline.intensities = fit_intensity_maps(scan->image, preprocessing.intensity);
      outline.centre_of_mass_lps = centre_of_mass_lps(scan->image, outline.intensities[0]);
    }
  }
  data.seconds_to_prepare = seconds_since(start);
  if (preprocessing.prealignment == Prealignment::to_template &&
      are_cropped_alike(summary, threads))
    preprocessing.prealignment = Prealignment::none;
  const auto resumed = std::chrono::steady_clock::now();
  align_scans_to_template(summary, threads);
  data.seconds_to_prepare += seconds_since(resumed);

  if (!data.has_labels()) data.mirrored_ids.emplace();
  if (data.has_labels() && preprocessing.label_kind == LabelKind::classes) measure_labels(data);
  data.region_mm = region_of(data);
  if (data.mirrored_ids && !is_symmetric(data)) data.mirrored_ids.reset();
  return data;
}

}  // namespace voxwarp
