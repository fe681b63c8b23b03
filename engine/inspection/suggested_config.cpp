// One set of rules for every anatomy. docs/data.md lists them, and docs/accuracy.md what they give.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/log.h"
#include "data/statistics.h"
#include "engine/config/yaml.h"
#include "engine/inspection/inspection.h"
#include "engine/inspection/step_costs.h"
#include "engine/training/trainer.h"

namespace voxwarp {
namespace {

/// Without a time to meet.
constexpr int kUsualSteps = 3000;
constexpr Index kUsualVoxels = 400'000;
constexpr int kLeastSteps = 10;
constexpr Index kLeastVoxels = 4096;
constexpr int kMostEpochs = 10;

struct Choice {
  Extent shape;
  Vec3 spacing_mm;
  int batch_size = 1;
  int steps = kUsualSteps;
  int validation_pairs = 8;
  int compare_pairs = 4;
  std::string why_so_long = "--minutes fits the length to a time";

  int epochs() const { return std::clamp(steps / 50, 1, kMostEpochs); }
  double mean_spacing_mm() const { return std::cbrt(spacing_mm.x * spacing_mm.y * spacing_mm.z); }
};

/// The median spacing, made coarser from its finest axis on until the region has `most_voxels`.
void choose_grid(const Study& study, Index most_voxels, Choice& into) {
  constexpr int kMultiple = 4;
  const Vec3 median = study.survey.preprocessing.spacing_mm.value();
  const auto fit_grid = [&](double least_mm) {
    for (int axis = 0; axis < 3; ++axis) {
      const bool is_flat = std::round(study.region_mm[axis] / median[axis]) <= 1;
      into.spacing_mm[axis] = is_flat ? median[axis] : std::max(median[axis], least_mm);
      const double voxels = std::round(study.region_mm[axis] / into.spacing_mm[axis]);
      into.shape[axis] =
          is_flat ? 1 : kMultiple * std::max(static_cast<int>(std::ceil(voxels / kMultiple)), 1);
    }
  };
  fit_grid(0);
  for (double mm = std::min({median.x, median.y, median.z}); into.shape.voxels() > most_voxels;) {
    mm *= 1.02;
    fit_grid(to_significant_digits(mm, 2));
  }
}

std::string yaml_path(const std::filesystem::path& path) {
  std::string text = "'";
  for (const char letter : path.string()) text.append(letter == '\'' ? 2 : 1, letter);
  return text + "'";
}

std::string split_lines(const DatasetOptions& options) {
  std::string text;
  for (const SplitName name : kSplits) {
    const SplitOptions& split = options.split(name);
    if (!split.exists()) continue;
    const std::string source = split.pairs          ? "pairs: " + yaml_path(*split.pairs)
                               : split.dirs.empty() ? fmt::format("fraction: {}", split.fraction)
                                                    : "dir: " + yaml_path(split.dirs.front()) +
                                                          (split.h5 ? ", format: h5" : "");
    text += fmt::format("  {}: {{{}{}}}\n", kSplitNames[static_cast<int>(name)], source,
                        split.labeled == false ? ", labeled: false" : "");
  }
  return text;
}

std::string alignment_lines(const Preprocessing& chosen) {
  if (chosen.align == Align::header)
    return "  align: header  # the scans of each pair already lie on each other\n";
  if (chosen.align == Align::centre) return "  align: centre  # the scans are cropped alike\n";
  if (chosen.align == Align::mass) return "  align: mass  # any two slices make a pair\n";
  if (chosen.align == Align::affine)
    return "  align: affine  # the scans of a pair may lie apart, so each pair is searched once\n";
  return fmt::format(
      "  align: template  # any two scans make a pair, so each is aligned once, to their mean\n  "
      "align_loss: {}\n",
      chosen.align_loss);
}

std::string dataset_section(const Study& study, const Choice& choice) {
  const DatasetOptions& options = study.options;
  const Preprocessing& chosen = study.survey.preprocessing;
  std::string text =
      fmt::format("dataset:\n  type: {}\n{}", kDatasetTypeNames[static_cast<int>(options.type)],
                  split_lines(options));
  if (options.type == DatasetType::grouped)
    text += "  intra_group_prob: 1  # pairs lie within a folder; type: unpaired ignores folders\n";
  text += fmt::format(
      "  # The grid holds {}, at the finest spacing that leaves time for enough steps.\n",
      study.variation ? "every label with a margin" : "a usual scan");
  const std::string shape =
      fmt::format("[{}, {}, {}]", choice.shape.i, choice.shape.j, choice.shape.k);
  text += options.type == DatasetType::paired
              ? fmt::format("  moving_image_shape: {0}\n  fixed_image_shape: {0}\n", shape)
              : fmt::format("  image_shape: {}\n", shape);
  const Vec3 mm = choice.spacing_mm;
  return text +
         fmt::format(
             "  spacing: [{}, {}, {}]\n  fit: crop_or_pad\n  orientation: {}\n{}  intensity: {}\n",
             mm.x, mm.y, mm.z,
             chosen.as_stored ? "as_stored" : to_string(chosen.orientation.value()),
             alignment_lines(chosen),
             chosen.intensity.kind == IntensityScaling::Kind::window
                 ? fmt::format("{{name: window, low: -1000, high: {}}}  # the values look like CT",
                               chosen.intensity.high)
                 : "foreground  # the values have no fixed scale, and may have bright artefacts");
}

/// Each level halves the grid, until the coarsest is at most 10 voxels across on average.
std::string backbone_for(Extent shape) {
  std::vector<int> channels = {8, 16, 32, 64};
  const double side = std::cbrt(static_cast<double>(shape.voxels()));
  while (side > (5 << channels.size())) channels.push_back(64);
  return fmt::format("{{name: pyramid, channels: [{}], full_resolution: true, steps: 2}}",
                     fmt::join(channels, ", "));
}

bool has_label_maps(const Study& study) { return study.variation.has_value(); }

/// Enough that the network learns what differs between subjects from them, and not from made-up
/// ones.
bool has_many_scans(const Study& study) { return study.training().scans.size() >= 100; }

double half_size_mm(const Study& study) {
  return std::cbrt(study.region_mm.x * study.region_mm.y * study.region_mm.z) / 2;
}

/// Whether the fine details of a pair's images show the same things, as they do in two brains and
/// in two scans of one subject, but not in two abdomens. Labels are then the lesser guide.
bool details_correspond(const Study& study) {
  constexpr double kMostVariation = 0.03;
  return !study.variation || study.has_own_pairs() ||
         study.variation->in_pairs_mm < kMostVariation * half_size_mm(study);
}

/// Whether labels lead, and so many scans teach them that the network may follow their very rims.
bool is_sure_of_labels(const Study& study) {
  return has_many_scans(study) && !details_correspond(study);
}

std::string image_loss(bool mixes_contrasts, double weight) {
  return fmt::format("{{name: {}, weight: {}}}",
                     mixes_contrasts ? "mind, radius: 0" : "lncc, kernel_size: 5", weight);
}

/// Labels say nothing of their insides, so a field that follows them is kept from squeezing those.
/// The surer the network is of the labels, the more it would gain by that.
std::string regularisers(const Study& study) {
  if (details_correspond(study))
    return "[{name: diffusion, weight: 0.3}, {name: fold, margin: 0.3}]\n";
  return is_sure_of_labels(study)
             ? "[{name: diffusion, weight: 0.03}, {name: fold, margin: 0.95, weight: 2.5}]\n"
             : "[{name: diffusion, weight: 0.2}, {name: fold, margin: 0.8}]\n";
}

std::string loss_lines(const Study& study) {
  std::string text =
      details_correspond(study)
          ? ""
          : "    # The subjects differ widely, so their labels count for more than their images.\n";
  const double image_weight = details_correspond(study) ? 1 : is_sure_of_labels(study) ? 0.03 : 0.1;
  text += fmt::format(
      "    image: {}  # {}\n", image_loss(study.mixes_modalities, image_weight),
      study.mixes_modalities ? "only some scans look like CT" : "or mind across modalities");
  if (is_sure_of_labels(study)) {
    text += "    label: {name: dice}  # squared: true gives smoother fields, and less overlap\n";
  } else if (study.training().some_pair_has(&ScanFiles::label)) {
    text += "    label: {name: dice, squared: true}\n";
  }
  if (has_label_maps(study))
    text +=
        "    segmentation: {name: sampled}  # the network learns the labels, to guide refinement\n";
  if (study.training().some_pair_has(&ScanFiles::points))
    text += "    landmark: {name: ssd, weight: 0.01}\n";
  return text + "    regularization: " + regularisers(study);
}

std::string augmentation_lines(const Study& study, const Choice& choice, bool any_contrast) {
  const Extent shape = choice.shape;
  const double own_mm = study.variation ? study.variation->in_pairs_mm : 0.02 * half_size_mm(study);
  // Few scans have to stand for many, and many need little help.
  const auto scans = static_cast<double>(study.training().scans.size());
  const double reach_mm = own_mm * std::clamp(std::cbrt(64 / scans), 0.7, 2.0);
  const auto points = [&](int axis) { return std::min(shape[axis], 5); };
  std::string text;
  if (study.mirrored_ids && !study.survey.preprocessing.as_stored) {
    text += fmt::format(
        "      # A mirror image would pass for another subject.\n      - {{name: flip, axes: "
        "[{}]{}}}\n",
        study.sideways_axis(),
        study.mirrored_ids->empty()
            ? ""
            : fmt::format(", swap_labels: [{}]", fmt::join(*study.mirrored_ids, ", ")));
  }
  if (!has_many_scans(study))
    text += "      - {name: affine, scale: 0.07, isotropic: true, shared: true}\n";
  text += fmt::format(
      "      # In proportion to how far the scans of a pair differ: {:.2g} mm.\n"
      "      - {{name: affine, scale: {:.2g}, isotropic: true}}\n"
      "      - {{name: ddf, field_strength: {:.2g}, low_res_size: [{}, {}, {}], isotropic: true}}\n"
      "      - {{name: gamma}}\n",
      own_mm, std::clamp(reach_mm / half_size_mm(study), 0.01, 0.15),
      std::clamp(1.3 * reach_mm / choice.mean_spacing_mm(), 0.5, 4.0), points(0), points(1),
      points(2));
  const bool is_window =
      study.survey.preprocessing.intensity.kind == IntensityScaling::Kind::window;
  // With many labels, the borders that it draws would be most of what the network sees.
  if (has_label_maps(study) && !is_window && scans < 50 &&
      study.survey.preprocessing.classes() <= 16)
    text += "      - {name: tissue}  # so few scans cannot show every way that an organ looks\n";
  if (any_contrast) text += "      - {name: contrast}  # --any_contrast\n      - {name: blur}\n";
  if (is_window && !any_contrast) return text;
  return text + "      - {name: bias, scale: 0.2}\n      - {name: noise}\n";
}

/// As fine as the scans, within a number of voxels that takes a second or two.
double refinement_spacing_mm(const Study& study, double most_voxels) {
  const Vec3 median = study.survey.preprocessing.spacing_mm.value();
  return to_significant_digits(std::max(std::min({median.x, median.y, median.z}),
                                        2 * half_size_mm(study) / std::cbrt(most_voxels)),
                               3);
}

/// Where details correspond, the images add what the network's grid is too coarse for. Elsewhere
/// the field is only nudged towards the predicted labels. A network that is sure of those has
/// followed them already, and a nudge would only squeeze their insides.
std::string_view refinement_steps(const Study& study, bool any_contrast) {
  if (is_sure_of_labels(study))
    return "levels: 1\n    steps: 0  # none, since it would add no overlap\n    step_size: 0.1";
  if (!details_correspond(study)) return "levels: 1\n    steps: 20\n    step_size: 0.1";
  return any_contrast ? "levels: 3\n    coarse_steps: 40\n    steps: 10\n    "
                        "detail_steps: 12\n    step_size: 0.45\n    blur: 0.7"
                      : "levels: 2\n    coarse_steps: 24\n    steps: 3\n    "
                        "detail_steps: 9\n    step_size: 0.55\n    blur: 0.7";
}

std::string refinement_lines(const Study& study, bool any_contrast) {
  const bool by_images = details_correspond(study);
  const std::string_view steps = refinement_steps(study, any_contrast);
  const std::string label = fmt::format(
      "      label: {{name: dice, squared: true, weight: {}}}  # as the network predicts them\n",
      !by_images     ? 1
      : any_contrast ? 0.1
                     : 0.3);
  return fmt::format(
      R"(  refine:  # what predict does after the network, unless validation finds it to be worse
    {}
    spacing: {}
    loss:
      image: {}
{}      regularization: {}
{})",
      steps, refinement_spacing_mm(study, by_images ? 2.2e6 : 1e6),
      image_loss(study.mixes_modalities, by_images ? 1 : 0.1), has_label_maps(study) ? label : "",
      by_images ? "[{name: diffusion, weight: 0.12}, {name: divergence, weight: 0.25}]"
                : "{name: diffusion, weight: 0.5}",
      any_contrast ? "    match_contrast: true  # --any_contrast\n" : "");
}

std::string config_text(const Study& study, const Choice& choice, bool any_contrast) {
  const std::string validation = fmt::format(
      "  validation_pairs: {}\n  compare_pairs: {}  # in the end, beside voxwarp register\n",
      choice.validation_pairs, choice.compare_pairs);
  return fmt::format(R"(# Written by voxwarp init for {} scans. Audit it with voxwarp check.
{}
train:
  method: ddf
  backbone: {}
  symmetric: true
  loss:
{}  optimizer: {{name: Muon, learning_rate: 5.0e-3, beta_2: 0.99, weight_decay: 0.02}}
  schedule: {{name: cosine, warmup_steps: {}}}
  preprocess:
    batch_size: {}  # at least one pair for each GPU
    data_augmentation:
{}  epochs: {}
  steps_per_epoch: {}  # {}
  save_period: {}
{}{})",
                     study.training().scans.size(), dataset_section(study, choice),
                     backbone_for(choice.shape), loss_lines(study), std::min(50, choice.steps / 10),
                     choice.batch_size, augmentation_lines(study, choice, any_contrast),
                     choice.epochs(), choice.steps / choice.epochs(), choice.why_so_long,
                     (choice.epochs() + 1) / 2,
                     study.options.split(SplitName::valid).exists() ? validation : "",
                     refinement_lines(study, any_contrast));
}

/// Of a step on real pairs, loading included. It takes about `seconds`.
double time_a_step(const Study& study, const Choice& choice, bool any_contrast, Job& job,
                   double seconds) {
  // The run will give any warning about this config.
  const MutedLog muted;
  const Recipe given = read_recipe(parse_yaml(config_text(study, choice, any_contrast), "init"));
  Survey survey = study.survey;
  survey.preprocessing.moving_shape = survey.preprocessing.fixed_shape = choice.shape;
  survey.preprocessing.spacing_mm = choice.spacing_mm;
  OpeningOptions opening = opening_for(given, job);
  opening.align_scans = {};
  // The search of a pair is made once in a run, so it is no part of a step.
  opening.find_affine = [](const Scan&, const Scan&, const Preprocessing&) { return Affine{}; };
  const Dataset dataset = to_dataset(std::move(survey), opening);
  return time_real_steps(fit_to_data(given, dataset), dataset.split(SplitName::train).value(), job,
                         seconds);
}

int pairs_in(const Study& study, SplitName name) {
  const auto split = std::ranges::find(study.survey.splits, name, &SplitSurvey::name);
  return split == study.survey.splits.end() ? 0 : split->sampler.pair_count();
}

/// The grid and the number of steps both grow with the root of the time, until the grid is as fine
/// as the scans. Validation and the comparison each get at most a twentieth of the time.
void fit_to_minutes(const Study& study, const InitRequest& request, double minutes,
                    Choice& choice) {
  constexpr double kVoxelsPerStep = 100;
  const Index most_voxels = request.most_voxels.value_or(Index{128} * 128 * 128);
  Job job(request.devices);
  choice.batch_size = job.replicas();
  const double seconds = 60 * minutes;
  choose_grid(
      study, std::min<Index>(most_voxels, job.device_kind() == DeviceKind::gpu ? 1 << 20 : 1 << 17),
      choice);
  const double voxel_seconds =
      time_a_step(study, choice, request.study.any_contrast, job, std::min(2.0, seconds / 50)) /
      static_cast<double>(choice.shape.voxels());
  choose_grid(study,
              std::clamp(static_cast<Index>(std::sqrt(kVoxelsPerStep * seconds / voxel_seconds)),
                         kLeastVoxels, most_voxels),
              choice);
  const double step_seconds =
      time_a_step(study, choice, request.study.any_contrast, job, std::min(8.0, seconds / 20));

  // As measured on a CPU: validating a pair takes a quarter of a step, and comparing the methods on
  // it two and a half times what a step on its own grid would.
  const double own_voxels =
      median_of(study.training().readable_scans(), [](const ScanSummary* scan) {
        return static_cast<double>(scan->outline.grid.extent.voxels());
      });
  const double validating = kMostEpochs * step_seconds / 4 / choice.batch_size;
  const double comparing = 2.5 * voxel_seconds * own_voxels / choice.batch_size;
  const int pairs = pairs_in(study, SplitName::valid);
  const auto affordable = [&](double each, int least) {
    return std::min(pairs, std::clamp(static_cast<int>(seconds / 20 / each), least, 50));
  };
  choice.validation_pairs = affordable(validating, 1);
  choice.compare_pairs = affordable(comparing, 1);
  // A pair's affine search takes about as long as a step on a million voxels.
  const double searching = study.survey.preprocessing.align == Align::affine
                               ? (pairs + pairs_in(study, SplitName::train)) * voxel_seconds *
                                     std::min(1e6, 2.5 * own_voxels)
                               : 0;
  const double besides = study.seconds_to_prepare + searching +
                         validating * choice.validation_pairs + comparing * choice.compare_pairs;
  const double steps = (seconds - besides) / step_seconds;
  if (steps < kLeastSteps) {
    throw InputError(
        "--minutes {} leaves no time to train\n  preparing and validating take {:.0f} s, and a "
        "step {:.2g} s",
        minutes, besides, step_seconds);
  }
  choice.steps = static_cast<int>(std::min(steps, 1e7));
  choice.why_so_long = fmt::format("{:g} minutes in all, at {:.2g} s a step on {}", minutes,
                                   step_seconds, job.device_names()[0]);
}

}  // namespace

std::string suggest_config(const std::string& dir, const InitRequest& request) {
  const Study study =
      examine(dir, request.study,
              request.devices.threads > 0 ? request.devices.threads : cpu::available_cores());
  Choice choice;
  if (request.minutes) {
    fit_to_minutes(study, request, *request.minutes, choice);
  } else {
    choice.batch_size =
        std::max({1, request.devices.cpu_replicas, static_cast<int>(request.devices.gpus.size())});
    choose_grid(study, request.most_voxels.value_or(kUsualVoxels), choice);
  }
  return config_text(study, choice, request.study.any_contrast);
}

}  // namespace voxwarp
