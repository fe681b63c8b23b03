#include "engine/prediction/trained_network.h"

#include <fmt/core.h>

#include <memory>

#include "data/dataset/dataset_options.h"
#include "engine/batches.h"
#include "engine/optimisation/affine_search.h"
#include "engine/prediction/earlier_results.h"
#include "models/network.h"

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

Registration run_network(const Network& model, const Pass& pass, Device& device, PlacedPair pair) {
  const Placement grid = pair.fixed.placement();
  const PairBatch batch = upload_pairs(device, {&pair, 1}, {});
  Registration registration{std::move(pair)};
  if (model.method().predicts_label) {
    registration.predict_mask = [&model, pass, batch, grid](const Image& mask) {
      PairBatch labelled = batch;
      labelled.moving.label = batch.moving.image.like();
      labelled.moving.label.upload<float>(mask.values);
      return download_volume(model.forward(labelled, pass).label, 0, grid);
    };
    return registration;
  }
  const Prediction prediction = model.forward(batch, pass);
  registration.ddf = download_volume(prediction.ddf, 0, grid);
  if (prediction.dvf) registration.dvf = download_volume(prediction.dvf, 0, grid);
  if (prediction.theta) registration.theta = prediction.theta.to_host();
  return registration;
}

}  // namespace

TrainedNetwork::TrainedNetwork(FoundCheckpoint checkpoint, Setting config,
                               Preprocessing preprocessing)
    : weights_(std::move(checkpoint.content.model)),
      recipe_(read_recipe(config)),
      preprocessing_(std::move(preprocessing)),
      identity_(identity_of(weights_, std::move(config))) {
  Network(recipe_.network, recipe_.data)
      .parameters()
      .expect_to_fit(weights_, checkpoint.path.string());
  description_ =
      fmt::format("{} network with the backbone {}, after epoch {}", recipe_.network.method.name,
                  name_of(recipe_.network.backbone), checkpoint.content.training.position.epochs);
}

RegistrationMethod TrainedNetwork::method(Precision precision) const {
  return {description_, identity_,
          [this, precision](Device& device) { return make_registrar(device, precision); }};
}

Registrar TrainedNetwork::make_registrar(Device& device, Precision precision) const {
  const auto model = std::make_shared<Network>(recipe_.network, recipe_.data);
  model->parameters().allocate(device, 0);
  model->parameters().load(weights_);
  const Pass pass{.activations = activation_type(precision)};
  return [this, model, pass, &device](const Scan& moving, const Scan& fixed) {
    warn_if_unlike_training(moving, preprocessing_);
    warn_if_unlike_training(fixed, preprocessing_);
    if (preprocessing_.align != Align::affine) {
      return run_network(*model, pass, device, place_pair(moving, fixed, preprocessing_));
    }
    const PlacingOptions aligned{.fixed_to_moving_lps = align_by_affine(moving, fixed, device)};
    Registration registration =
        run_network(*model, pass, device, place_pair(moving, fixed, preprocessing_, aligned));
    registration.start_lps = starting_alignment(moving, fixed, Align::centre);
    return registration;
  };
}

}  // namespace voxwarp
