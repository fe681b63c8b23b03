// One set of rules for every anatomy. docs/data.md lists them, and docs/accuracy.md what they give.

#include <algorithm>
#include <cmath>

#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/log.h"
#include "data/statistics.h"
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
void choose_grid(const Fingerprint& data, Index most_voxels, Choice& into) {
  constexpr int kMultiple = 4;
  const Vec3 median = data.summary.preprocessing.spacing_mm.value();
  const auto fit_grid = [&](double least_mm) {
    for (int axis = 0; axis < 3; ++axis) {
      const bool is_flat = std::round(data.region_mm[axis] / median[axis]) <= 1;
      into.spacing_mm[axis] = is_flat ? median[axis] : std::max(median[axis], least_mm);
      const double voxels = std::round(data.region_mm[axis] / into.spacing_mm[axis]);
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

/// A recipe, and why.
struct Draft {
  RecipeOptions recipe;
  Reasons reasons;
};

void choose_dataset(const Fingerprint& data, const Choice& choice, Draft& into) {
  const Preprocessing& found = data.summary.preprocessing;
  into.recipe.dataset = data.options;
  Preprocessing& chosen = into.recipe.dataset.preprocessing = found;
  chosen.moving_shape = chosen.fixed_shape = choice.shape;
  chosen.spacing_mm = choice.spacing_mm;
  // A run finds these in its own data.
  chosen.label_kind.reset();
  chosen.training_ranges.reset();
  if (chosen.prealignment != Prealignment::to_template)
    chosen.align_loss = Preprocessing{}.align_loss;

  Reasons& why = into.reasons;
  why["dataset.intra_group_prob"] = "pairs lie within a folder; type: unpaired ignores folders";
  why["dataset.image_shape"] = why["dataset.fixed_image_shape"] =
      data.variation ? "holds every label, with a margin" : "holds a usual scan";
  why["dataset.spacing"] = "the finest that leaves time for enough steps";
  why["dataset.intensity.window"] = "the values look like CT";
  why["dataset.intensity"] = "the values have no fixed scale, and may have bright artefacts";
  constexpr std::array kByGuess{"the scans are cropped alike",
                                "the scans of each pair already lie on each other",
                                "any two slices make a pair"};
  constexpr std::array kByPrealignment{
      "", "the scans of a pair may lie apart, so each pair is searched once",
      "any two scans make a pair, so each is aligned once, to their mean"};
  why["dataset.align"] = chosen.prealignment == Prealignment::none
                             ? kByGuess.at(static_cast<int>(chosen.first_guess))
                             : kByPrealignment.at(static_cast<int>(chosen.prealignment));
}

/// Each level halves the grid, until the coarsest is at most 10 voxels across on average.
backbone::Pyramid backbone_for(Extent shape) {
  std::vector<int> channels = {8, 16, 32, 64};
  const double side = std::cbrt(static_cast<double>(shape.voxels()));
  while (side > (5 << channels.size())) channels.push_back(64);
  return {.channels = channels, .full_resolution = true, .steps = 2};
}

bool has_label_maps(const Fingerprint& data) { return data.variation.has_value(); }

/// Enough that the network learns what differs between subjects from them, and not from made-up
/// ones.
bool has_many_scans(const Fingerprint& data) { return data.training().scans.size() >= 100; }

double half_size_mm(const Fingerprint& data) {
  return std::cbrt(data.region_mm.x * data.region_mm.y * data.region_mm.z) / 2;
}

/// Whether the fine details of a pair's images show the same things, as they do in two brains and
/// in two scans of one subject, but not in two abdomens. Labels are then the lesser guide.
bool details_correspond(const Fingerprint& data) {
  constexpr double kMostVariation = 0.03;
  return !data.variation || data.has_own_pairs() ||
         data.variation->in_pairs_mm < kMostVariation * half_size_mm(data);
}

/// Whether labels lead, and so many scans teach them that the network may follow their very rims.
bool is_strongly_supervised(const Fingerprint& data) {
  return has_many_scans(data) && !details_correspond(data);
}

ImageLoss image_loss(const Fingerprint& data, double weight) {
  ImageLoss loss = pairwise_losses(data.mixes_modalities ? "mind" : "lncc").image[0];
  std::visit([&](auto& own) { own.weight = weight; }, loss);
  return loss;
}

/// Labels say nothing of their insides, so a field that follows them is kept from squeezing those.
/// The surer the network is of the labels, the more it would gain by that.
void choose_losses(const Fingerprint& data, Draft& into) {
  Losses& losses = into.recipe.losses;
  if (details_correspond(data)) {
    losses = {.image = {image_loss(data, 1)},
              .regularization = {loss::Diffusion{0.3}, loss::Fold{0.3}}};
  } else if (is_strongly_supervised(data)) {
    losses = {.image = {image_loss(data, 0.03)},
              .regularization = {loss::Diffusion{0.03}, loss::Fold{0.95, 2.5}}};
    into.reasons["train.loss.label.dice"] = "squared: true gives smoother fields, and less overlap";
  } else {
    losses = {.image = {image_loss(data, 0.1)},
              .regularization = {loss::Diffusion{0.2}, loss::Fold{0.8}}};
    into.reasons["train.loss.label.dice"] =
        "the subjects differ widely, so labels count for more than images";
  }
  if (data.training().some_pair_has(&ScanFiles::label))
    losses.label = {loss::Dice{.squared = !is_strongly_supervised(data)}};
  if (has_label_maps(data)) losses.segmentation = {loss::SegmentationSampled{}};
  if (data.training().some_pair_has(&ScanFiles::points)) losses.landmark = {loss::Ssd{0.01}};
  into.reasons["train.loss.image.lncc"] = "or mind across modalities";
  into.reasons["train.loss.image.mind"] = "only some scans look like CT";
  into.reasons["train.loss.segmentation.sampled"] =
      "the network learns the labels, to guide refinement";
}

void choose_augmentation(const Fingerprint& data, const Choice& choice, bool any_contrast,
                         Draft& into) {
  const Preprocessing& found = data.summary.preprocessing;
  const double own_mm = data.variation ? data.variation->in_pairs_mm : 0.02 * half_size_mm(data);
  // Few scans have to stand for many, and many need little help.
  const auto scans = static_cast<double>(data.training().scans.size());
  const double reach_mm = own_mm * std::clamp(std::cbrt(64 / scans), 0.7, 2.0);
  const auto points = [&](int axis) { return std::min(choice.shape[axis], 5); };
  Augmentation& steps = into.recipe.train.augmentation = {};
  const auto add = [&](const auto& step, const std::string& why = {}) {
    steps.emplace_back(step);
    into.reasons[fmt::format("train.preprocess.data_augmentation.{}", step.name)] = why;
  };
  if (data.mirrored_ids && !found.as_stored)
    add(augment::Flip{.axes = {data.sideways_axis()}, .swap_labels = *data.mirrored_ids},
        "a mirror image would pass for another subject");
  if (!has_many_scans(data)) add(augment::Affine{.scale = 0.07, .shared = true, .isotropic = true});
  add(augment::Affine{
      .scale = to_significant_digits(std::clamp(reach_mm / half_size_mm(data), 0.01, 0.15), 2),
      .isotropic = true});
  add(augment::Ddf{.field_strength = to_significant_digits(
                       std::clamp(1.3 * reach_mm / choice.mean_spacing_mm(), 0.5, 4.0), 2),
                   .low_res_size = {points(0), points(1), points(2)},
                   .isotropic = true},
      fmt::format("the scans of a pair differ by {:.2g} mm", own_mm));
  add(augment::Gamma{});
  const bool is_window = found.intensity.kind == IntensityScaling::Kind::window;
  // With many labels, the borders that it draws would be most of what the network sees.
  if (has_label_maps(data) && !is_window && scans < 50 && found.classes() <= 16)
    add(augment::Tissue{}, "so few scans cannot show every way that an organ looks");
  if (any_contrast) steps.insert(steps.end(), {augment::Contrast{}, augment::Blur{}});
  if (any_contrast || !is_window) steps.insert(steps.end(), {augment::Bias{0.2}, augment::Noise{}});
}

/// As fine as the scans, within a number of voxels that takes a second or two.
double refinement_spacing_mm(const Fingerprint& data, double most_voxels) {
  const Vec3 median = data.summary.preprocessing.spacing_mm.value();
  return to_significant_digits(std::max(std::min({median.x, median.y, median.z}),
                                        2 * half_size_mm(data) / std::cbrt(most_voxels)),
                               3);
}

/// Where details correspond, the images add what the network's grid is too coarse for. Elsewhere
/// the field is only nudged towards the predicted labels. A network that is sure of those has
/// followed them already, and a nudge would only squeeze their insides.
void choose_refinement(const Fingerprint& data, bool any_contrast, Draft& into) {
  DeformableStage stage;
  double label_weight = 1;
  if (!details_correspond(data)) {
    stage = {.losses = {.image = {image_loss(data, 0.1)}, .regularization = {loss::Diffusion{0.5}}},
             .steps = is_strongly_supervised(data) ? 0 : 20,
             .levels = 1,
             .step_size = 0.1,
             .blur = 0.5,
             .detail_steps = 0};
  } else {
    stage = any_contrast ? DeformableStage{.steps = 10,
                                           .levels = 3,
                                           .step_size = 0.45,
                                           .blur = 0.7,
                                           .coarse_steps = 40,
                                           .detail_steps = 12}
                         : DeformableStage{.steps = 3,
                                           .levels = 2,
                                           .step_size = 0.55,
                                           .blur = 0.7,
                                           .coarse_steps = 24,
                                           .detail_steps = 9};
    stage.losses = {.image = {image_loss(data, 1)},
                    .regularization = {loss::Diffusion{0.12}, loss::Divergence{0.25}}};
    label_weight = any_contrast ? 0.1 : 0.3;
  }
  if (has_label_maps(data))
    stage.losses.label = {loss::Dice{.weight = label_weight, .squared = true}};
  stage.spacing_mm = refinement_spacing_mm(data, details_correspond(data) ? 2.2e6 : 1e6);
  stage.is_symmetric = stage.weighs_overlap = false;
  stage.matches_contrast = any_contrast;
  into.recipe.train.refinement = stage;
  into.reasons["train.refine.steps"] =
      stage.steps == 0 ? "none, since it would add no overlap"
                       : "after the network, unless validation finds that to be worse";
  into.reasons["train.refine.loss.label.dice"] = "as the network predicts them";
}

Draft draft_for(const Fingerprint& data, const Choice& choice, bool any_contrast) {
  Draft draft;
  choose_dataset(data, choice, draft);
  choose_losses(data, draft);
  choose_augmentation(data, choice, any_contrast, draft);
  choose_refinement(data, any_contrast, draft);
  draft.recipe.network.backbone = backbone_for(choice.shape);
  TrainOptions& train = draft.recipe.train;
  Muon& muon = train.update_rule.emplace<Muon>();
  muon.learning_rate = 5e-3;
  muon.beta_2 = 0.99;
  muon.weight_decay = 0.02;
  train.schedule = {.decay = Schedule::Decay::cosine,
                    .warmup_steps = std::min(50, choice.steps / 10)};
  train.symmetric = true;
  train.batch_size = choice.batch_size;
  train.epochs = choice.epochs();
  train.steps_per_epoch = choice.steps / train.epochs;
  train.save_period = (train.epochs + 1) / 2;
  if (data.options.split(SplitName::valid).exists()) {
    train.validation_pairs = choice.validation_pairs;
    train.compare_pairs = choice.compare_pairs;
    draft.reasons["train.compare_pairs"] = "in the end, beside voxwarp register";
  }
  draft.reasons["train.method"] = "";
  draft.reasons["train.preprocess.batch_size"] = "at least one pair for each GPU";
  draft.reasons["train.steps_per_epoch"] = choice.why_so_long;
  return draft;
}

/// Leaves out each key under `part` of the config that has no reason, and only states a default.
void drop_defaults(Suggestion& whole, Setting& part, const std::string& path,
                   const std::string& resolved) {
  const auto means_the_same = [&] {
    try {
      return to_string(to_config(read_recipe(whole.config))) == resolved;
    } catch (const InputError&) {
      return false;
    }
  };
  for (Setting& child : part.children) {
    const std::string own = path + (path.empty() || child.key.empty() ? "" : ".") + child.key;
    drop_defaults(whole, child, own, resolved);
    if (child.key.empty() || child.key == "name" || whole.reasons.contains(own)) continue;
    // Null counts as absent.
    const Setting::Kind kind = std::exchange(child.kind, Setting::Kind::null);
    if (!means_the_same()) child.kind = kind;
  }
  std::erase_if(part.children,
                [](const Setting& child) { return child.kind == Setting::Kind::null; });
}

/// Of a step on real pairs, loading included. It takes about `seconds`.
double time_a_step(const Fingerprint& data, const Choice& choice, bool any_contrast, Job& job,
                   double seconds) {
  // The run will give any warning about this config.
  const MutedLog muted;
  const RecipeOptions given = read_recipe(to_config(draft_for(data, choice, any_contrast).recipe));
  DatasetSummary summary = data.summary;
  summary.preprocessing.moving_shape = summary.preprocessing.fixed_shape = choice.shape;
  summary.preprocessing.spacing_mm = choice.spacing_mm;
  OpeningOptions opening = opening_for(given, job);
  opening.align_scans = {};
  // The search of a pair is made once in a run, so it is no part of a step.
  opening.find_affine = [](const Scan&, const Scan&, const Preprocessing&) { return Affine{}; };
  const Dataset dataset = to_dataset(std::move(summary), opening);
  return time_real_steps(fit_to_data(given, dataset), dataset.split(SplitName::train).value(), job,
                         seconds);
}

int pairs_in(const Fingerprint& data, SplitName name) {
  const auto split = std::ranges::find(data.summary.splits, name, &SplitSummary::name);
  return split == data.summary.splits.end() ? 0 : split->sampler.pair_count();
}

/// The grid and the number of steps both grow with the root of the time, until the grid is as fine
/// as the scans. Validation and the comparison each get at most a twentieth of the time.
void fit_to_minutes(const Fingerprint& data, const SuggestOptions& request,
                    const JobRequest& devices, Choice& choice) {
  constexpr double kVoxelsPerStep = 100;
  const double minutes = request.minutes.value();
  const Index most_voxels = request.most_voxels.value_or(128 * 128 * 128);
  Job job(devices);
  choice.batch_size = job.replicas();
  const double seconds = 60 * minutes;
  choose_grid(
      data, std::min<Index>(most_voxels, job.device_kind() == DeviceKind::gpu ? 1 << 20 : 1 << 17),
      choice);
  const double voxel_seconds =
      time_a_step(data, choice, request.any_contrast, job, std::min(2.0, seconds / 50)) /
      static_cast<double>(choice.shape.voxels());
  choose_grid(data,
              std::clamp(static_cast<Index>(std::sqrt(kVoxelsPerStep * seconds / voxel_seconds)),
                         kLeastVoxels, most_voxels),
              choice);
  const double step_seconds =
      time_a_step(data, choice, request.any_contrast, job, std::min(8.0, seconds / 20));

  // As measured on a CPU: validating a pair takes a quarter of a step, and comparing the methods on
  // it two and a half times what a step on its own grid would.
  const double own_voxels =
      median_of(data.training().readable_scans(), [](const ScanSummary* scan) {
        return static_cast<double>(scan->outline.grid.extent.voxels());
      });
  const double validating = kMostEpochs * step_seconds / 4 / choice.batch_size;
  const double comparing = 2.5 * voxel_seconds * own_voxels / choice.batch_size;
  const int pairs = pairs_in(data, SplitName::valid);
  const auto affordable = [&](double each, int least) {
    return std::min(pairs, std::clamp(static_cast<int>(seconds / 20 / each), least, 50));
  };
  choice.validation_pairs = affordable(validating, 1);
  choice.compare_pairs = affordable(comparing, 1);
  // A pair's affine search takes about as long as a step on a million voxels, and its pose search a
  // third of a second.
  const double searching = data.summary.preprocessing.prealignment == Prealignment::pairwise
                               ? (pairs + pairs_in(data, SplitName::train)) *
                                     (0.3 + voxel_seconds * std::min(1e6, 2.5 * own_voxels))
                               : 0;
  const double besides = data.seconds_to_prepare + searching +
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

Suggestion suggest_config(const std::string& dir, const SuggestOptions& options,
                          const JobRequest& devices) {
  if (options.most_voxels.value_or(kLeastVoxels) < kLeastVoxels)
    throw InputError("--max_voxels {}: expected at least {}", *options.most_voxels, kLeastVoxels);
  if (!(options.minutes.value_or(1) > 0))
    throw InputError("--minutes {}: expected more than 0", *options.minutes);
  const Fingerprint data =
      fingerprint_of(dir, options, devices.threads > 0 ? devices.threads : cpu::available_cores());
  Choice choice;
  if (options.minutes) {
    fit_to_minutes(data, options, devices, choice);
  } else {
    choice.batch_size = std::max({1, devices.cpu_replicas, static_cast<int>(devices.gpus.size())});
    choose_grid(data, options.most_voxels.value_or(kUsualVoxels), choice);
  }
  const Draft draft = draft_for(data, choice, options.any_contrast);
  Suggestion suggestion{to_config(draft.recipe), draft.reasons};
  suggestion.reasons["dataset.type"] = fmt::format(
      "voxwarp init found {} scans; audit this with voxwarp check", data.training().scans.size());
  drop_defaults(suggestion, suggestion.config, "", to_string(suggestion.config));
  return suggestion;
}

}  // namespace voxwarp
