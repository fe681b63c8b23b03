#include "engine/inspection/recipe_rules.h"

#include <fmt/core.h>

#include <cmath>

#include "data/geometry/grid.h"
#include "data/statistics.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {
namespace {

/// Of the grid on which a pair is labelled and refined.
constexpr double kMostFineVoxels = 8e6;

/// The network's grid, and how much finer the scans are.
struct Lattice {
  Extent shape;
  Vec3 spacing_mm;
  Extent zoom;

  double mean_spacing_mm() const { return std::cbrt(spacing_mm.x * spacing_mm.y * spacing_mm.z); }
  double voxels() const { return static_cast<double>(shape.voxels()); }
};

bool learns_labels(const Fingerprint& data, const Brief& brief) {
  return data.variation && (!brief.trained || can_segment(brief.trained->network.backbone));
}

/// The median spacing, made coarser from its finest axis on until the region has few enough voxels.
/// With labels it is near a multiple of the median, so that patches have the scans' own resolution.
Lattice choose_lattice(const Fingerprint& data, const Brief& brief) {
  constexpr int kMultiple = 4;
  // Up to this share of a voxel is not worth a finer level.
  constexpr double kSlack = 0.25;
  const Vec3 median = data.summary.preprocessing.spacing_mm.value();
  Lattice lattice;
  const auto fit = [&](double least_mm) {
    for (int axis = 0; axis < 3; ++axis) {
      const bool is_flat = std::round(data.region_mm[axis] / median[axis]) <= 1;
      double& mm = lattice.spacing_mm[axis] =
          is_flat ? median[axis] : std::max(median[axis], least_mm);
      if (learns_labels(data, brief)) {
        lattice.zoom[axis] = std::min(static_cast<int>(std::ceil(mm / median[axis] - kSlack)), 16);
        mm = std::max(mm, to_significant_digits(lattice.zoom[axis] * median[axis], 6));
      }
      const double voxels = std::round(data.region_mm[axis] / mm);
      lattice.shape[axis] =
          is_flat ? 1 : kMultiple * std::max(static_cast<int>(std::ceil(voxels / kMultiple)), 1);
    }
  };
  fit(0);
  for (double mm = std::min({median.x, median.y, median.z});
       lattice.shape.voxels() > brief.most_voxels;) {
    mm *= 1.02;
    fit(to_significant_digits(mm, 2));
  }
  Extent& zoom = lattice.zoom;
  while (zoom.voxels() > 1 &&
         lattice.voxels() * static_cast<double>(zoom.voxels()) > kMostFineVoxels)
    --zoom[std::ranges::max(std::array{0, 1, 2}, {}, [&](int axis) { return zoom[axis]; })];
  return lattice;
}

void choose_dataset(const Fingerprint& data, const Lattice& lattice, Draft& into) {
  const Preprocessing& found = data.summary.preprocessing;
  into.recipe.dataset = data.options;
  Preprocessing& chosen = into.recipe.dataset.preprocessing = found;
  chosen.moving_shape = chosen.fixed_shape = lattice.shape;
  chosen.spacing_mm = lattice.spacing_mm;
  // A run finds these in its own data.
  chosen.label_kind.reset();
  chosen.training_ranges.reset();
  if (chosen.prealignment == Prealignment::none) chosen.align_loss = Preprocessing{}.align_loss;

  Reasons& why = into.reasons;
  why["dataset.intra_group_prob"] = "pairs lie within a folder; type: unpaired ignores folders";
  why["dataset.image_shape"] = why["dataset.fixed_image_shape"] =
      data.variation ? "holds every label, with a margin" : "holds a usual scan";
  why["dataset.spacing"] = "the finest that leaves time for enough steps";
  why["dataset.slice_axis"] = "the slices are thick, and stay whole however they are tilted";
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

/// As near a cube as the grid allows. It gets the more of a step, the more detail the grid lacks.
Extent choose_patch(const Lattice& lattice) {
  const auto zoom = static_cast<double>(lattice.zoom.voxels());
  const double most_voxels = lattice.voxels() * std::min(zoom / 8, 0.4) / zoom;
  Extent patch = lattice.shape;
  const auto length_mm = [&](int axis) {
    return patch[axis] * lattice.zoom[axis] > 8 ? patch[axis] * lattice.spacing_mm[axis] : 0;
  };
  while (static_cast<double>(patch.voxels()) > most_voxels) {
    const int longest = std::ranges::max(std::array{0, 1, 2}, {}, length_mm);
    if (length_mm(longest) == 0 || patch[longest] == 1) break;
    --patch[longest];
  }
  return patch;
}

/// The shapes of its weights do not depend on the grid, so that any other can take them over.
void choose_network(const Fingerprint& data, const Brief& brief, const Lattice& lattice,
                    Draft& into) {
  NetworkOptions& network = into.recipe.network;
  network.backbone =
      backbone::Pyramid{.channels = {8, 16, 32, 64}, .full_resolution = true, .steps = 2};
  if (brief.trained) {
    network = brief.trained->network;
    into.recipe.dataset.channels = data.summary.preprocessing.channels;
  }
  if (!learns_labels(data, brief)) return network.segmenter.reset();
  SegmenterOptions& segmenter =
      network.segmenter ? *network.segmenter : network.segmenter.emplace();
  SegmenterOptions::Detail& detail =
      segmenter.detail ? *segmenter.detail : segmenter.detail.emplace(SegmenterOptions::Detail{});
  detail.zoom = lattice.zoom;
  detail.patch = choose_patch(lattice);
  into.recipe.losses.segmentation = {loss::SegmentationSampled{}};
  into.reasons["train.loss.segmentation.sampled"] =
      "the network learns the labels, to guide refinement";
  into.reasons["train.segmenter.detail.zoom"] =
      "it also learns them in patches, at the scans' own resolution";
}

double half_size_mm(const Fingerprint& data) {
  return std::cbrt(data.region_mm.x * data.region_mm.y * data.region_mm.z) / 2;
}

/// 1 for ten scans, and less for more. Few scans have to stand for many, with help from the images,
/// the regularisers and augmentation.
double scarcity_of(const Fingerprint& data) {
  return std::clamp(std::sqrt(10 / static_cast<double>(data.training().scans.size())), 0.1, 1.2);
}

ImageLoss image_loss(const Fingerprint& data, double weight) {
  ImageLoss loss = pairwise_losses(data.mixes_modalities ? "mind" : "lncc").image[0];
  std::visit([&](auto& own) { own.weight = weight; }, loss);
  return loss;
}

/// Dice is relative to the labels' volume, and the other losses to the grid's. So this is about how
/// much harder it pulls on a voxel.
double pull_of_labels(const Fingerprint& data) {
  return std::clamp(std::pow(2 * half_size_mm(data), 3) / data.variation.value().volume_mm3, 1.0,
                    40.0);
}

double rounded(double value) { return to_significant_digits(value, 2); }

/// Labels say nothing of their insides, and a field would gain by squeezing those. So it pays for
/// shrinking a voxel by more than the labels of a pair usually differ.
void choose_losses(const Fingerprint& data, Draft& into) {
  Losses& losses = into.recipe.losses;
  losses.image = {image_loss(data, 1)};
  losses.regularization = {loss::Diffusion{0.3}, loss::Fold{0.3}};
  if (data.training().some_pair_has(&ScanFiles::label)) {
    const double scarcity = scarcity_of(data);
    losses.image = {image_loss(data, rounded(0.2 * scarcity))};
    losses.label = {loss::Dice{.squared = !data.variation}};
    losses.regularization[0] = loss::Diffusion{rounded(0.15 * scarcity)};
    if (data.variation)
      losses.regularization[1] = loss::Fold{rounded(std::exp(-data.variation->log_volume_ratio)),
                                            rounded(0.1 * pull_of_labels(data))};
    into.reasons["train.loss.label.dice"] = "squared: true gives smoother fields, and less overlap";
  }
  if (data.training().some_pair_has(&ScanFiles::points)) losses.landmark = {loss::Ssd{0.01}};
  into.reasons["train.loss.image.lncc"] = "or mind across modalities";
  into.reasons["train.loss.image.mind"] = "the scans' contrasts differ";
}

void choose_augmentation(const Fingerprint& data, const Brief& brief, const Lattice& lattice,
                         Draft& into) {
  const Preprocessing& found = data.summary.preprocessing;
  const double scarcity = scarcity_of(data);
  const double size_mm = half_size_mm(data);
  const double own_mm = data.variation ? data.variation->in_pairs_mm : 0.02 * size_mm;
  const double overall_mm = data.variation ? data.variation->overall_mm : own_mm;
  // What the two scans of a pair have in common.
  const double shared_mm = std::sqrt(std::max(overall_mm * overall_mm - own_mm * own_mm, 0.0));
  const double reach_mm = own_mm * (0.3 + 1.6 * scarcity);
  const Vec3& mm = lattice.spacing_mm;
  const std::optional<int>& across = found.slice_axis;
  const bool in_plane =
      across && mm[*across] > std::max(mm[(*across + 1) % 3], mm[(*across + 2) % 3]);
  const auto points = [&](int axis) { return std::min(lattice.shape[axis], 5); };
  Augmentation& steps = into.recipe.train.augmentation = {};
  const auto add = [&](const auto& step, const std::string& why = {}) {
    steps.emplace_back(step);
    into.reasons[fmt::format("train.preprocess.data_augmentation.{}", step.name)] = why;
  };
  if (data.mirrored_ids && !found.as_stored)
    add(augment::Flip{.axes = {data.sideways_axis()}, .swap_labels = *data.mirrored_ids},
        "a mirror image would pass for another subject");
  add(augment::Affine{.scale = rounded(std::min(scarcity * (0.06 + 2 * shared_mm / size_mm), 0.2)),
                      .shared = true,
                      .isotropic = true,
                      .in_plane = in_plane});
  add(augment::Affine{.scale = rounded(std::clamp(reach_mm / size_mm, 0.01, 0.15)),
                      .isotropic = true,
                      .in_plane = in_plane});
  add(augment::Ddf{.field_strength =
                       rounded(std::clamp(1.3 * reach_mm / lattice.mean_spacing_mm(), 0.5, 4.0)),
                   .low_res_size = {points(0), points(1), points(2)},
                   .isotropic = true,
                   .in_plane = in_plane},
      fmt::format("the scans of a pair differ by {:.2g} mm", own_mm));
  add(augment::Gamma{});
  const bool is_window = found.intensity.kind == IntensityScaling::Kind::window;
  // With many labels, the borders that it draws would be most of what the network sees.
  if (data.variation && !is_window) {
    add(augment::Tissue{.probability = rounded(0.15 * scarcity * scarcity *
                                               std::min(1.0, 4.0 / found.classes()))},
        "few scans cannot show every way that an organ looks");
  }
  if (brief.any_contrast) steps.insert(steps.end(), {augment::Contrast{}, augment::Blur{}});
  if (brief.any_contrast || !is_window)
    steps.insert(steps.end(), {augment::Bias{0.2}, augment::Noise{}});
}

void choose_refinement(const Fingerprint& data, const Brief& brief, Draft& into) {
  DeformableStage stage{.steps = 1,
                        .levels = 3,
                        .step_size = 0.4,
                        .blur = 0.7,
                        .coarse_steps = 30,
                        .detail_steps = 12,
                        .weighs_overlap = false,
                        .matches_contrast = brief.any_contrast};
  stage.losses = {.image = {image_loss(data, 1)},
                  .regularization = {loss::Diffusion{0.15}, loss::Divergence{0.3}}};
  if (learns_labels(data, brief)) {
    stage.losses.label = {loss::Dice{.weight = 0.125, .squared = true}};
  } else {
    const auto own_mm = [](const ScanSummary* scan) {
      return spacing_for(scan->outline.grid, kMostFineVoxels);
    };
    stage.spacing_mm =
        to_significant_digits(median_of(data.training().readable_scans(), own_mm), 3);
    stage.steps = 4;
    stage.weighs_overlap = true;
  }
  into.recipe.train.refinement = stage;
  into.reasons["train.refine.steps"] = "after the network; validation adjusts the weights";
  into.reasons["train.refine.loss.label.dice"] = "as the network predicts them";
}

void choose_schedule(const Fingerprint& data, const Brief& brief, Draft& into) {
  TrainOptions& train = into.recipe.train;
  Muon& muon = train.update_rule.emplace<Muon>();
  muon.learning_rate = brief.trained ? 3e-3 : 5e-3;
  muon.beta_2 = 0.99;
  muon.weight_decay = 0.02;
  train.schedule = {.decay = Schedule::Decay::cosine,
                    .warmup_steps = std::min(50, brief.steps / 4)};
  if (brief.trained) train.init_from = brief.from;
  train.symmetric = true;
  train.batch_size = brief.batch_size;
  train.epochs = std::clamp(brief.steps / 50, 1, kMostEpochs);
  train.steps_per_epoch = brief.steps / train.epochs;
  train.save_period = (train.epochs + 1) / 2;
  if (data.options.split(SplitName::valid).exists()) {
    train.validation_pairs = brief.validation_pairs;
    train.compare_pairs = brief.compare_pairs;
    train.best_by = kLastIsBest;
    into.reasons["train.best_by"] =
        "the learning rate has then settled; a few pairs would choose by luck";
    into.reasons["train.compare_pairs"] = "in the end, beside voxwarp register";
  }
  into.reasons["train.method"] = "";
  into.reasons["train.init_from"] = "the weights to start from";
  into.reasons["train.preprocess.batch_size"] = "at least one pair for each GPU";
  into.reasons["train.steps_per_epoch"] = brief.why_so_long;
}

}  // namespace

Draft draft_for(const Fingerprint& data, const Brief& brief) {
  const Lattice lattice = choose_lattice(data, brief);
  Draft draft;
  choose_dataset(data, lattice, draft);
  choose_network(data, brief, lattice, draft);
  choose_losses(data, draft);
  choose_augmentation(data, brief, lattice, draft);
  choose_refinement(data, brief, draft);
  choose_schedule(data, brief, draft);
  return draft;
}

}  // namespace voxwarp
