
#include <fmt/ranges.h>

#include <cmath>

#include "core/log.h"
#include "data/dataset/catalogue.h"
#include "data/dataset/named_files.h"
#include "data/dataset/sample_data.h"
#include "data/statistics.h"
#include "data/volume.h"
#include "engine/inspection/inspection.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using Scans = std::vector<const ScanSummary*>;

constexpr double kValidationFraction = 0.15;
constexpr int kSteps = 3000;
constexpr auto kPercentiles = IntensityScaling::usual_percentiles();

SplitOptions split_in(const fs::path& folder) {
  if (const auto pairs = find_entry(folder, "pairs.csv")) return {.pairs = pairs};
  return {.dirs = {folder}};
}

/// Enough to survey the data with; the grid is chosen afterwards.
DatasetOptions find_splits(const fs::path& root) {
  const std::array<std::vector<std::string_view>, 3> folder_names = {
      {{"train", "training"}, {"valid", "val", "validation"}, {"test", "testing"}}};
  constexpr Extent kHoldsAnyScan = Extent::cube(1 << 16);
  DatasetOptions options{.preprocessing = {kHoldsAnyScan, kHoldsAnyScan, Fit::crop_or_pad},
                         .cache_mb = 0};
  options.preprocessing.intensity = kPercentiles;
  for (std::size_t split = 0; split < folder_names.size(); ++split) {
    for (const std::string_view name : folder_names[split]) {
      if (const auto folder = find_entry(root, name)) options.splits[split] = split_in(*folder);
    }
  }
  SplitOptions& train = options.splits.front();
  if (!train.exists()) train = split_in(root);
  if (train.pairs) return options;
  const FolderSearch layout = guess_layout(train.dirs.front());
  options.type = layout.type;
  for (SplitOptions& split : options.splits) split.h5 = layout.h5;
  return options;
}

bool can_spare_validation(DatasetOptions options) {
  constexpr int kLeastScans = 8;
  options.splits[static_cast<int>(SplitName::valid)].fraction = kValidationFraction;
  // The survey has said all there is to say about the folders.
  const MutedLog muted;
  Problems problems;
  try {
    return find_split(options, SplitName::train, problems).size() >= kLeastScans;
  } catch (const InputError&) {
    // There are too few groups, or every pair is tied to every other.
    return false;
  }
}

/// The median spacing, made coarser from its finest axis on until the grid that holds the largest
/// scan has at most `most_voxels`.
void choose_grid(const SplitSurvey& split, Index most_voxels, Preprocessing& into) {
  constexpr int kMultiple = 4;
  Vec3 field_mm;
  for (const ScanSummary* scan : split.readable_scans()) {
    const Grid grid = along_network_axes(scan->outline.grid, into);
    for (int axis = 0; axis < 3; ++axis) {
      field_mm[axis] = std::max(field_mm[axis], grid.extent[axis] * grid.spacing_mm()[axis]);
    }
  }
  const Vec3 median = *into.spacing_mm;
  Vec3 spacing;
  Extent shape;
  const auto fit_grid = [&](double least_mm) {
    for (int axis = 0; axis < 3; ++axis) {
      spacing[axis] = std::max(median[axis], least_mm);
      const double voxels = std::round(field_mm[axis] / spacing[axis]);
      shape[axis] = kMultiple * std::max(static_cast<int>(std::ceil(voxels / kMultiple)), 1);
    }
  };
  fit_grid(0);
  for (double mm = std::min({median.x, median.y, median.z}); shape.voxels() > most_voxels;) {
    mm *= 1.02;
    fit_grid(to_significant_digits(mm, 2));
  }
  into.spacing_mm = spacing;
  into.moving_shape = into.fixed_shape = shape;
}

/// Centring suits scans that are cropped alike. It leaves others out by a good part of the grid.
bool needs_mass_alignment(const SplitSurvey& split, const Preprocessing& centred) {
  const double offset_mm = median_of(split.readable_pairs(), [&](const auto& pair) {
    return offset_after_placing_mm(*pair.first, *pair.second, centred);
  });
  return offset_mm > 0.1 * centred.training_ranges->size_mm.high;
}

bool is_ct(const ScanSummary* scan) { return looks_like_ct(scan->outline.intensities[0].origin); }

std::string intensity_line(const Scans& scans) {
  if (!std::ranges::all_of(scans, is_ct)) {
    return fmt::format("{{name: percentiles, low: {}, high: {}}}", kPercentiles.low,
                       kPercentiles.high);
  }
  const double brightest = median_of(scans, [](const ScanSummary* scan) {
    return scan->outline.intensities[0].origin + scan->outline.intensities[0].width;
  });
  return fmt::format("{{name: window, low: -1000, high: {}}}  # the values look like CT",
                     100 * std::clamp(std::ceil(brightest / 100), 2.0, 15.0));
}

std::string yaml_path(const fs::path& path) {
  std::string text = "'";
  for (const char letter : path.string()) text.append(letter == '\'' ? 2 : 1, letter);
  return text + "'";
}

std::string split_lines(const DatasetOptions& options, bool takes_fraction) {
  std::string text;
  for (const SplitName name : kSplits) {
    const SplitOptions& split = options.split(name);
    const std::string_view key = kSplitNames[static_cast<int>(name)];
    if (split.pairs) {
      text += fmt::format("  {}: {{pairs: {}}}\n", key, yaml_path(*split.pairs));
    } else if (split.exists()) {
      text += fmt::format("  {}: {{dir: {}{}}}\n", key, yaml_path(split.dirs.front()),
                          split.h5 ? ", format: h5" : "");
    } else if (name == SplitName::valid && takes_fraction) {
      text += fmt::format("  valid: {{fraction: {}}}\n", kValidationFraction);
    }
  }
  return text;
}

std::string dataset_section(const DatasetOptions& options, const SplitSurvey& train,
                            const Preprocessing& chosen) {
  const Extent shape = chosen.fixed_shape;
  const std::string shape_text = fmt::format("[{}, {}, {}]", shape.i, shape.j, shape.k);
  std::string text =
      fmt::format("dataset:\n  type: {}\n", kDatasetTypeNames[static_cast<int>(options.type)]);
  text += split_lines(options,
                      !options.split(SplitName::valid).exists() && can_spare_validation(options));
  if (options.type == DatasetType::grouped) {
    text += "  intra_group_prob: 1  # pairs lie within a folder; type: unpaired ignores folders\n";
  }
  text += options.type == DatasetType::paired
              ? fmt::format("  moving_image_shape: {0}\n  fixed_image_shape: {0}\n", shape_text)
              : fmt::format("  image_shape: {}\n", shape_text);
  const Vec3 mm = *chosen.spacing_mm;
  return text + fmt::format(
                    "  fit: crop_or_pad\n  spacing: [{}, {}, {}]\n  orientation: {}\n  align: {}\n"
                    "  intensity: {}\n",
                    mm.x, mm.y, mm.z,
                    chosen.as_stored ? "as_stored" : to_string(*chosen.orientation),
                    needs_mass_alignment(train, chosen) ? "mass" : "centre",
                    intensity_line(train.readable_scans()));
}

/// Each level halves the grid, until the coarsest is at most 8 voxels across on average.
/// A level at full resolution adds the most accuracy, but triples a step's time.
std::string backbone_for(Extent shape) {
  constexpr Index kMostVoxelsAtFullResolution = 300'000;
  std::vector<int> channels = {16, 32, 64};
  const double side = std::cbrt(static_cast<double>(shape.voxels()));
  while (side > (8 << channels.size())) channels.push_back(64);
  const bool is_small = shape.voxels() <= kMostVoxelsAtFullResolution;
  return fmt::format("{{name: pyramid, channels: [{}{}], full_resolution: {}, steps: 3}}",
                     is_small ? "8, " : "", fmt::join(channels, ", "), is_small);
}

std::string loss_lines(const Scans& scans, const Preprocessing& chosen) {
  const bool mixes_modalities =
      std::ranges::any_of(scans, is_ct) && !std::ranges::all_of(scans, is_ct);
  const bool has_labels = chosen.classes() > 0;
  std::string text = fmt::format(
      "    image: {{name: {}, weight: {}}}  # {}\n",
      mixes_modalities ? "mind" : "lncc, smooth_nr: 0", has_labels ? 0.1 : 1.0,
      mixes_modalities ? "only some scans look like CT" : "use mind if the modalities differ");
  if (has_labels) text += "    label: {name: dice, weight: 1}\n";
  if (chosen.label_kind == LabelKind::classes) {
    text += "    segmentation: {name: dice, weight: 1}\n";
  }
  if (std::ranges::any_of(scans, [](const ScanSummary* scan) { return scan->points > 0; })) {
    text += "    landmark: {name: ssd, weight: 0.01}\n";
  }
  return text +
         fmt::format("    regularization: [{{name: diffusion, weight: {}}}, {{name: fold}}]\n",
                     has_labels ? 0.2 : 1.0);
}

std::string train_section(const SplitSurvey& train, const Preprocessing& chosen) {
  const int pairs = train.sampler.pair_count();
  const int epochs = (kSteps + pairs - 1) / pairs;
  return fmt::format(R"(train:
  method: ddf
  backbone: {}
  symmetric: true
  loss:
{}  optimizer: {{name: AdamW, learning_rate: 3.0e-3, weight_decay: 0.02}}
  schedule: {{name: cosine, warmup_steps: 50}}
  preprocess:
    batch_size: 1  # at least one pair for each GPU
    data_augmentation:
      - {{name: affine, scale: 0.05}}
      - {{name: gamma}}
  epochs: {}  # about {} steps
  save_period: {}
)",
                     backbone_for(chosen.fixed_shape), loss_lines(train.readable_scans(), chosen),
                     epochs, kSteps, (epochs + 3) / 4);
}

}  // namespace

std::string suggest_config(const std::string& dir, Index most_voxels, int threads) {
  const fs::path root = fs::absolute(resolve_builtin(dir)).lexically_normal();
  const DatasetOptions found = find_splits(root);
  const Survey survey = survey_dataset(found, {SplitName::train}, threads);
  throw_if_any(survey.problems);
  const SplitSurvey& train = survey.splits.front();
  Preprocessing chosen = survey.preprocessing;
  choose_grid(train, most_voxels, chosen);
  return fmt::format("# Written by voxwarp init for {} scans. Audit it with voxwarp check.\n{}\n{}",
                     train.scans.size(), dataset_section(found, train, chosen),
                     train_section(train, chosen));
}

}  // namespace voxwarp
