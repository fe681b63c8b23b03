#include "engine/prediction/trained_network.h"

#include "core/text.h"
#include "data/io/input_set.h"
#include "data/transform/grid_transform.h"
#include "engine/batches.h"
#include "engine/groups/network_template.h"
#include "engine/optimisation/stages.h"

namespace voxwarp {

TrainedNetwork::TrainedNetwork(FoundCheckpoint checkpoint, Setting config, Preprocessing chosen)
    : weights(std::move(checkpoint.content.model)),
      recipe(read_recipe(config)),
      preprocessing(std::move(chosen)) {
  const TrainingState& training = checkpoint.content.training;
  // A network sees no label of the pair that it registers.
  preprocessing.label_kind.reset();
  preprocessing.label_ids.clear();
  preprocessing.template_image = checkpoint.content.template_image;
  Network(recipe.network, recipe.data)
      .parameters()
      .expect_to_fit(weights, checkpoint.path.string());

  const std::vector<ImageLoss>& image = recipe.losses.image;
  const auto first =
      std::ranges::find_if(image, [](const ImageLoss& loss) { return weight_of(loss) > 0; });
  if (first != image.end()) refinement.losses = pairwise_losses(name_of(*first));
  refinement = recipe.train.refinement.value_or(refinement);
  if (!training.refinement_helps) refinement.steps = 0;

  description =
      fmt::format("{} network with the backbone {}, after epoch {}", recipe.network.method.name,
                  name_of(recipe.network.backbone), training.position.epochs);
  // The weights, and the config but for where its data is.
  for (const std::string_view split : kSplitNames) config.section("dataset").erase(split);
  identity = to_string(config);
  for (const auto& [name, array] : weights)
    identity += digest_of(
        {reinterpret_cast<const char*>(array.values.data()), array.values.size() * sizeof(float)});
}

TrainedNetwork::TrainedNetwork(const FoundCheckpoint& checkpoint)
    : TrainedNetwork(checkpoint, checkpoint.content.config,
                     read_dataset_options(checkpoint.content.config).preprocessing) {
  if (recipe.network.method.predicts_label)
    throw InputError(
        "the network of {} predicts a label, and no transform\n  use the program predict",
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
  std::string suffix = stage.steps > 0 ? fmt::format(", refined for {} steps", stage.steps) : "";
  if (stage.steps > 0 && stage.spacing_mm) suffix += fmt::format(" at {} mm", *stage.spacing_mm);
  return {description + suffix, identity + suffix, [this, precision, stage](Device& device) {
            return registrar_of(LoadedNetwork::pipeline(on(device, precision).network(), stage),
                                device);
          }};
}

LoadedNetwork::LoadedNetwork(const TrainedNetwork& trained, Device& on, Precision precision)
    : device(on),
      pass{.activations = activation_type(precision)},
      network(trained.recipe.network, trained.recipe.data),
      preprocessing(trained.preprocessing),
      refinement(trained.refinement) {
  network.parameters().allocate(device, 0);
  network.parameters().load(trained.weights);
}

Pipeline LoadedNetwork::pipeline(const NetworkStage& own, const DeformableStage& after) {
  const Preprocessing& chosen = own.network->preprocessing;
  Pipeline all = chosen.prealignment == Prealignment::pairwise ? prealignment(chosen) : Pipeline{};
  all.stages.emplace_back(own);
  if (after.steps > 0) all.stages.emplace_back(after);
  return all;
}

PairBatch LoadedNetwork::place(const Pair& pair, Registration& found) const {
  for (const Scan* scan : {&pair.moving, &pair.fixed}) {
    if (scan->image.channels != preprocessing.channels)
      throw InputError("{} has {}, and the network takes {}", scan->name,
                       counted(scan->image.channels, "channel"), preprocessing.channels);
    warn_if_unlike_training(*scan, preprocessing);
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
  const Prediction prediction =
      loaded.network.forward(loaded.place(context.scans, context.found), loaded.pass);
  NetworkView& view = context.found.network.value();
  Image field = download_volume(prediction.ddf, 0, view.grids.fixed);
  check_found_field(field, context.scans);
  if (!prediction.features.empty()) {
    view.segment = [stage, prediction](int side, const Grid& grid) {
      return download_volume(stage.network->network.classes_of(prediction, side, grid.extent), 0,
                             grid);
    };
  }
  if (prediction.dvf) view.velocity = download_volume(prediction.dvf, 0, view.grids.fixed);
  if (prediction.theta) view.theta = prediction.theta.to_host();
  return {"network", displacement_between(std::move(field), view.grids.moving)};
}

std::vector<Stage> Model::stages() const {
  return LoadedNetwork::pipeline(network_, network_.network->refinement).stages;
}

Transform Model::predict(const Pair& pair) const {
  return run_stages(pair, stages(), network_.network->device).back().transform;
}

}  // namespace voxwarp
