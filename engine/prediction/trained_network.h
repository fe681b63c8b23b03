#pragma once

#include "core/parallel/job.h"
#include "engine/checkpoint/checkpoint.h"
#include "engine/prediction/prediction.h"
#include "engine/training/recipe.h"

namespace voxwarp {

/// What `predict --refine` and `--refine_spacing` ask for. By default, what the checkpoint says.
struct Refinement {
  std::optional<int> steps;
  std::optional<double> spacing_mm;
};

DeformableStage weighed(DeformableStage stage, const RefinementWeights& weights);

/// A checkpoint's network, on no device yet.
struct TrainedNetwork {
  /// `config` is the checkpoint's own, or one laid over it. Throws an InputError if that is wrong
  /// or does not fit the weights.
  TrainedNetwork(FoundCheckpoint checkpoint, Setting config, Preprocessing chosen);
  /// For a caller that needs transforms: an InputError if it gives none.
  TrainedNetwork(const FoundCheckpoint& checkpoint, const Setting& config);
  /// The same, as it was trained.
  explicit TrainedNetwork(const FoundCheckpoint& checkpoint);

  Model on(Device& device, Precision precision = Precision::float32) const;

  /// This must outlive it.
  RegistrationMethod method(Precision precision, const Refinement& asked = {}) const;

  NamedArrays weights;
  RecipeOptions recipe;
  Preprocessing preprocessing;
  /// What the classes that it segments stand for.
  std::vector<LabelId> label_ids;
  Calibration calibration;
  /// train.refine as the calibration has weighed it. Without the key, one level with no steps, and
  /// the image loss that it was trained with (lncc if it had none).
  DeformableStage refinement{.steps = 0, .levels = 1, .step_size = 0.1, .detail_steps = 0};
  /// See RegistrationMethod.
  std::string description;
  std::string identity;
};

/// The same on a device.
struct LoadedNetwork {
  LoadedNetwork(const TrainedNetwork& trained, Device& on, Precision precision);

  /// Any alignment, the network, and any stage `after` it.
  static Pipeline pipeline(const NetworkStage& own, const std::optional<DeformableStage>& after);

  /// As above, with what its config and its calibration say.
  static Pipeline usual_pipeline(NetworkStage own);
  /// The pair as the network gets it, from where `found` has it if anywhere, which notes the view.
  PairBatch place(const Pair& pair, Registration& found) const;

  Device& device;
  Pass pass;

  Network network;
  Preprocessing preprocessing;
  Calibration calibration;
  bool knows_only_images;
  /// Only with train.refine. Without steps, it still takes out folds.
  std::optional<DeformableStage> refinement;
};

}  // namespace voxwarp
