// The library's view of a trained network.
#include "core/device.h"
#include "core/error.h"
#include "engine/prediction/trained_network.h"
#include "voxwarp/registration.h"

namespace voxwarp {

struct Model::Loaded {
  Loaded(const FoundCheckpoint& checkpoint, Device& on)
      : device(on),
        network(checkpoint, checkpoint.content.config,
                read_dataset_options(checkpoint.content.config).preprocessing),
        registrar(network.method(Precision::float32).make_registrar(on)) {}

  Device& device;
  TrainedNetwork network;
  Registrar registrar;
};

Model Model::load(const std::filesystem::path& checkpoint, Device& device) {
  device.make_current();
  auto loaded = std::make_shared<const Loaded>(open_checkpoint(checkpoint, Prefer::best), device);
  if (loaded->network.predicts_label()) {
    throw InputError(
        "the network of {} predicts a label, and no transform\n  use the program predict",
        checkpoint.string());
  }
  return Model(std::move(loaded));
}

Transform Model::predict(const Pair& pair) const {
  check_pair(pair);
  const int channels = loaded_->network.recipe().data.channels;
  if (pair.fixed.image.channels != channels) {
    throw InputError("the scans have {} channels, and the network takes {}",
                     pair.fixed.image.channels, channels);
  }
  loaded_->device.make_current();
  return loaded_->registrar(pair).transform.value();
}

}  // namespace voxwarp
