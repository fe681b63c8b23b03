#include "engine/prediction/trained_network.h"

#include <fmt/core.h>

#include <memory>

#include "core/device.h"
#include "core/text.h"
#include "data/dataset/dataset_options.h"
#include "data/transform/grid_transform.h"
#include "engine/batches.h"
#include "engine/optimisation/optimise.h"
#include "engine/optimisation/template.h"
#include "engine/prediction/conditional.h"
#include "engine/prediction/result_folder.h"
#include "models/network.h"
#include "voxwarp/registration.h"

namespace voxwarp {
namespace {

/// The weights, and the config but for where its data is.
std::string identity_of(const NamedArrays& weights, Setting config) {
  for (const std::string_view split : kSplitNames) config.find("dataset")->erase(split);
  std::string identity = to_string(config);
  for (const auto& [name, array] : weights) {
    identity += digest_of(
        {reinterpret_cast<const char*>(array.values.data()), array.values.size() * sizeof(float)});
  }
  return identity;
}

}  // namespace

TrainedNetwork::TrainedNetwork(FoundCheckpoint checkpoint, Setting config,
                               Preprocessing preprocessing)
    : weights_(std::move(checkpoint.content.model)),
      refinement_helps_(checkpoint.content.training.refinement_helps),
      recipe_(read_recipe(config)),
      preprocessing_(std::move(preprocessing)),
      identity_(identity_of(weights_, std::move(config))) {
  // A network sees no label of the pair that it registers.
  preprocessing_.label_kind.reset();
  preprocessing_.label_ids.clear();
  preprocessing_.template_image = checkpoint.content.template_image;
  Network(recipe_.network, recipe_.data)
      .parameters()
      .expect_to_fit(weights_, checkpoint.path.string());
  description_ =
      fmt::format("{} network with the backbone {}, after epoch {}", recipe_.network.method.name,
                  name_of(recipe_.network.backbone), checkpoint.content.training.position.epochs);
}

TrainedNetwork::TrainedNetwork(const FoundCheckpoint& checkpoint)
    : TrainedNetwork(checkpoint, checkpoint.content.config,
                     read_dataset_options(checkpoint.content.config).preprocessing) {
  if (predicts_label()) {
    throw InputError(
        "the network of {} predicts a label, and no transform\n  use the program predict",
        checkpoint.path.string());
  }
}

RegistrationMethod TrainedNetwork::method(Precision precision, const Refinement& refinement) const {
  const Pass pass{.activations = activation_type(precision)};
  const DeformableStage stage = refinement_stage(recipe_, refinement_helps_, refinement);
  if (refinement.spacing_mm && stage.steps == 0)
    throw InputError("--refine_spacing has no refinement to apply to\n  give --refine STEPS");
  std::string suffix = stage.steps > 0 ? fmt::format(", refined for {} steps", stage.steps) : "";
  if (stage.steps > 0 && stage.spacing_mm) suffix += fmt::format(" at {} mm", *stage.spacing_mm);
  return {description_ + suffix, identity_ + suffix,
          [this, pass, stage](Device& device) -> Registrar {
            const auto network = std::make_shared<Network>(recipe_.network, recipe_.data);
            network->parameters().allocate(device, 0);
            network->parameters().load(weights_);
            return [this, network, pass, stage, &device](const Pair& pair) {
              Registration registration = predict(*network, pass, pair, device);
              if (stage.steps > 0) refine(pair, stage, device, registration);
              return registration;
            };
          }};
}

Registration TrainedNetwork::predict(const Network& network, const Pass& pass, const Pair& pair,
                                     Device& device) const {
  for (const Scan* scan : {&pair.moving, &pair.fixed}) {
    if (scan->image.channels == recipe_.data.channels) continue;
    throw InputError("{} has {}, and the network takes {}", scan->name,
                     counted(scan->image.channels, "channel"), recipe_.data.channels);
  }
  warn_if_unlike_training(pair.moving, preprocessing_);
  warn_if_unlike_training(pair.fixed, preprocessing_);
  PlacingOptions placing{.device = &device};
  if (preprocessing_.align == Align::affine)
    placing.fixed_to_moving_lps = find_affine(pair, device);
  placing.find_in_template = [&](const Image& image, const IntensityMap& intensity) {
    return align_to_template(image, intensity, preprocessing_, device);
  };
  const PlacedPair placed = place_pair(pair.moving, pair.fixed, preprocessing_, placing);
  const PairBatch batch = upload_pairs(device, {&placed, 1}, {});

  Registration registration{placing.fixed_to_moving_lps ||
                                    preprocessing_.align == Align::to_template
                                ? align(pair, Alignment::centre)
                                : starting_alignment(placed.placement())};
  NetworkView& view =
      registration.network.emplace(NetworkView{placed.placement(), preprocessing_.intensity});
  if (predicts_label()) {
    predict_label(network, pass, batch, pair, registration);
    return registration;
  }
  const Prediction prediction = network.forward(batch, pass);
  Image field = download_volume(prediction.ddf, 0, view.grids.fixed);
  check_found_field(field, pair.fixed, pair.moving);
  registration.transform = displacement_between(std::move(field), view.grids.moving);
  if (recipe_.network.has_segmenter) {
    view.segment = [&network, prediction](const PairPlacement& grids) {
      const auto on = [&](int image, const Grid& grid) {
        return download_volume(network.classes_of(prediction, image, grid.extent), 0, grid);
      };
      return std::pair(on(0, grids.moving), on(1, grids.fixed));
    };
  }
  if (prediction.dvf) view.velocity = download_volume(prediction.dvf, 0, view.grids.fixed);
  if (prediction.theta) view.theta = prediction.theta.to_host();
  return registration;
}

// The library's view of a trained network.

struct Model::Loaded {
  Loaded(const FoundCheckpoint& checkpoint, Device& on)
      : device(on),
        network(checkpoint),
        registrar(network.method(Precision::float32).make_registrar(on)) {}

  Device& device;
  TrainedNetwork network;
  Registrar registrar;
};

Model Model::load(const std::filesystem::path& checkpoint, Device& device) {
  device.make_current();
  return Model(std::make_shared<const Loaded>(open_checkpoint(checkpoint, Prefer::best), device));
}

Transform Model::predict(const Pair& pair) const {
  check_pair(pair);
  loaded_->device.make_current();
  return loaded_->registrar(pair).transform.value();
}

}  // namespace voxwarp
