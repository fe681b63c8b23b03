#include "engine/prediction/trained_network.h"

#include "core/ops/rearrange.h"
#include "core/text.h"
#include "data/io/input_set.h"
#include "data/transform/grid_transform.h"
#include "engine/batches.h"
#include "engine/groups/network_template.h"
#include "engine/optimisation/stages.h"
#include "engine/prediction/novelty.h"
#include "engine/prediction/scan_labels.h"

namespace voxwarp {

namespace {

/// From a novelty of 1 to this, the network's labels count for less and less.
constexpr double kMostNovelty = 2;

/// See NetworkView::segment. `scans` and the prediction's device must outlive it.
std::function<Image(int, const Grid&)> labeller_of(const NetworkStage& stage, const Pair& scans,
                                                   const PairPlacement& grids,
                                                   const std::vector<Tensor>& features) {
  const auto detailed = std::make_shared<std::array<std::optional<Image>, 2>>();
  return [loaded = stage.network, &scans, grids, features, detailed](int side, const Grid& grid) {
    std::optional<Image>& known = detailed->at(side);
    if (known) return *known;
    const Segmenter& segmenter = loaded->network.segmenter().value();
    std::vector<Tensor> levels = features;
    for (Tensor& level : levels) level = slice_samples(level, side, 1);
    const Tensor context = segmenter.context(levels);
    if (!segmenter.options().detail)
      return download_volume(segmenter.classes(context, grid.extent), 0, grid);

    const Scan& scan = side == 0 ? scans.moving : scans.fixed;
    const PlacedScan placed =
        plan_scan(scan, fit_intensity_maps(scan.image, loaded->preprocessing.intensity),
                  side == 0 ? grids.moving : grids.fixed, loaded->preprocessing, 0, {});
    known = detailed_classes(segmenter, context, *placed.plan, loaded->pass.activations);
    return *known;
  };
}

/// Settles how novel the pair is, and what follows from that.
void weigh_up(const NetworkStage& stage, const PairBatch& pair, const Prediction& prediction,
              StageContext& context) {
  const Calibration& calibration = stage.network->calibration;
  Registration& found = context.found;
  NetworkView& view = found.network.value();

  bool gives_way = calibration.winner == Calibration::Winner::optimisation;
  if (calibration.experience) {
    const Impression impression = impression_of(pair, prediction);
    // Another spacing or field of view does no harm in itself, and any that it does shows here.
    found.novelty = novelty_of(impression, *calibration.experience);
    gives_way = gives_way || agrees_unusually(impression, *calibration.experience);
  }
  if (!stage.gives_way) return;
  view.trust =
      gives_way
          ? 0
          : std::clamp((kMostNovelty - found.novelty.value_or(0)) / (kMostNovelty - 1), 0.0, 1.0);
  view.needs_refinement = calibration.winner != Calibration::Winner::network || view.trust < 1;
  if (view.trust < 1)
    view.replacement =
        std::make_shared<const Pipeline>(RegisterOptions{}.pipeline(context.has_start));
}

}  // namespace

DeformableStage weighed(DeformableStage stage, const RefinementWeights& weights) {
  for (ImageLoss& one : stage.losses.image) {
    const double weight = weight_of(one) * weights.image;
    if (!weights.image_loss.empty()) one = pairwise_losses(weights.image_loss).image[0];
    std::visit([&](auto& own) { own.weight = weight; }, one);
    if (stage.losses.image.size() == 1 && holds_alternative<loss::Lncc>(one))
      stage.other_losses = {loss::Gmi{.weight = weight * kOtherLoss.weight}};
  }
  for (LabelLoss& one : stage.losses.label)
    std::visit([&](auto& own) { own.weight *= weights.label; }, one);
  return stage;
}

TrainedNetwork::TrainedNetwork(FoundCheckpoint checkpoint, Setting config, Preprocessing chosen)
    : weights(std::move(checkpoint.content.model)),
      recipe(read_recipe(config)),
      preprocessing(std::move(chosen)),
      calibration(checkpoint.content.calibration) {
  const TrainingState& training = checkpoint.content.training;
  // A network sees no label of the pair that it registers.
  preprocessing.label_kind.reset();
  label_ids = std::exchange(preprocessing.label_ids, {});
  preprocessing.template_image = checkpoint.content.template_image;
  Network(recipe.network, recipe.data)
      .parameters()
      .expect_to_fit(weights, checkpoint.path.string());

  const std::vector<ImageLoss>& image = recipe.losses.image;
  const auto first =
      std::ranges::find_if(image, [](const ImageLoss& loss) { return weight_of(loss) > 0; });
  if (first != image.end()) refinement.losses = pairwise_losses(name_of(*first));
  // What validation chose holds only for the losses that it began with.
  const auto losses_in = [](Setting whole) {
    return to_string(whole.section("train").section("refine").section("loss"));
  };
  if (losses_in(config) != losses_in(checkpoint.content.config))
    calibration = {.experience = calibration.experience};
  refinement = weighed(recipe.train.refinement.value_or(refinement), calibration.weights);

  description =
      fmt::format("{} network with the backbone {}, after epoch {}", recipe.network.method.name,
                  name_of(recipe.network.backbone), training.position.epochs);
  // The weights, and the config but for where its data is.
  for (const std::string_view split : kSplitNames) config.section("dataset").erase(split);
  identity =
      fmt::format("{} {} {} {} {} {}", to_string(config), static_cast<int>(calibration.winner),
                  calibration.weights.label, calibration.weights.image,
                  calibration.weights.image_loss, calibration.experience.has_value());
  for (const auto& [name, array] : weights)
    identity += digest_of(
        {reinterpret_cast<const char*>(array.values.data()), array.values.size() * sizeof(float)});
}

TrainedNetwork::TrainedNetwork(const FoundCheckpoint& checkpoint)
    : TrainedNetwork(checkpoint, checkpoint.content.config) {}

TrainedNetwork::TrainedNetwork(const FoundCheckpoint& checkpoint, const Setting& config)
    : TrainedNetwork(checkpoint, config, read_dataset_options(config).preprocessing) {
  if (recipe.network.method.predicts_label)
    throw InputError(
        "the network of {} predicts a label, and no transform\n  only predict can run a "
        "conditional model",
        checkpoint.path.string());
}

Model TrainedNetwork::on(Device& device, Precision precision) const {
  device.make_current();
  return Model({std::make_shared<const LoadedNetwork>(*this, device, precision)});
}

RegistrationMethod TrainedNetwork::method(Precision precision, const Refinement& asked) const {
  DeformableStage stage = refinement;
  stage.steps = asked.steps.value_or(stage.steps);
  if (asked.spacing_mm) stage.spacing_mm = asked.spacing_mm;
  if (stage.steps < 0) throw InputError("--refine {}: expected 0 or more", stage.steps);
  if (!(stage.spacing_mm.value_or(1) > 0))
    throw InputError("--refine_spacing takes millimetres above zero");
  if (asked.spacing_mm && stage.steps == 0)
    throw InputError("--refine_spacing has no refinement to apply to\n  give --refine STEPS");
  const bool is_usual = !asked.steps && !asked.spacing_mm;
  std::string suffix = stage.steps > 0 ? fmt::format(", refined for {} steps", stage.steps) : "";
  if (stage.steps > 0 && stage.spacing_mm) suffix += fmt::format(" at {} mm", *stage.spacing_mm);
  if (is_usual && stage.steps > 0) suffix = ", refined as each pair needs";
  return {
      description + suffix, identity + suffix, [this, precision, stage, is_usual](Device& device) {
        const NetworkStage own = on(device, precision).network();
        return registrar_of(is_usual
                                ? LoadedNetwork::usual_pipeline(own)
                                : LoadedNetwork::pipeline(
                                      own, stage.steps > 0 ? std::optional(stage) : std::nullopt),
                            device);
      }};
}

LoadedNetwork::LoadedNetwork(const TrainedNetwork& trained, Device& on, Precision precision)
    : device(on),
      pass{.activations = activation_type(precision)},
      network(trained.recipe.network, trained.recipe.data),
      preprocessing(trained.preprocessing),
      calibration(trained.calibration),
      knows_only_images(trained.recipe.losses.label.empty() &&
                        trained.recipe.losses.landmark.empty() &&
                        trained.recipe.losses.segmentation.empty()) {
  if (trained.recipe.train.refinement) refinement = trained.refinement;
  network.parameters().allocate(device, 0);
  network.parameters().load(trained.weights);
}

Pipeline LoadedNetwork::pipeline(const NetworkStage& own,
                                 const std::optional<DeformableStage>& after) {
  const Preprocessing& chosen = own.network->preprocessing;
  Pipeline all = chosen.prealignment == Prealignment::pairwise ? prealignment(chosen) : Pipeline{};
  all.stages.emplace_back(own);
  if (after) all.stages.emplace_back(*after);
  return all;
}

Pipeline LoadedNetwork::usual_pipeline(NetworkStage own) {
  own.gives_way = own.network->refinement.has_value();
  return pipeline(own, own.network->refinement);
}

PairBatch LoadedNetwork::place(const Pair& pair, Registration& found) const {
  for (const Scan* scan : {&pair.moving, &pair.fixed}) {
    if (scan->image.channels != preprocessing.channels)
      throw InputError("{} has {}, and the network takes {}", scan->name,
                       counted(scan->image.channels, "channel"), preprocessing.channels);
    if (const double beyond = warn_if_unlike_training(*scan, preprocessing); beyond > 1)
      found.novelty = std::max(beyond, found.novelty.value_or(0));
  }
  PlacingOptions placing{.device = &device};
  if (found.transform && !(placing.fixed_to_moving_lps = found.transform->as_affine()))
    throw InputError("a network needs a start that is linear");
  placing.find_in_template = [&](const Image& image, const std::vector<IntensityMap>& intensities) {
    return align_to_template(image, intensities, preprocessing, device);
  };
  const PlacedPair placed = place_pair(pair.moving, pair.fixed, preprocessing, placing);
  if (!found.transform)
    found.start = preprocessing.template_image ? align(pair, Alignment::centre)
                                               : starting_alignment(placed.placement());
  found.network = {placed.placement(), preprocessing.intensity};
  found.linear.reset();
  return upload_pairs(device, {&placed, 1}, {});
}

StageResult run_stage(const NetworkStage& stage, StageContext& context) {
  if (!stage.network || &stage.network->device != &context.device)
    throw InputError(
        "a network's stage comes from a Model, and runs on the device that it was loaded on");
  const LoadedNetwork& loaded = *stage.network;
  context.free_linear_pyramid();
  const PairBatch pair = loaded.place(context.scans, context.found);
  const Prediction prediction = loaded.network.forward(pair, loaded.pass);
  NetworkView& view = context.found.network.value();
  Image field = download_volume(prediction.ddf, 0, view.grids.fixed);
  check_found_field(field, context.scans);
  if (const std::optional<Segmenter>& segmenter = loaded.network.segmenter()) {
    view.segment = labeller_of(stage, context.scans, view.grids, prediction.features);
    if (segmenter->options().detail) view.zoom = segmenter->options().detail->zoom;
  }
  view.is_only_a_guess = loaded.knows_only_images && loaded.refinement;
  weigh_up(stage, pair, prediction, context);
  if (prediction.dvf) view.velocity = download_volume(prediction.dvf, 0, view.grids.fixed);
  if (prediction.theta) view.theta = prediction.theta.to_host();
  return {"network", displacement_between(std::move(field), view.grids.moving)};
}

std::vector<Stage> Model::stages() const { return LoadedNetwork::usual_pipeline(network_).stages; }

Transform Model::predict(const Pair& pair) const {
  return run_stages(pair, stages(), network_.network->device).back().transform;
}

}  // namespace voxwarp
