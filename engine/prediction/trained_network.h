#pragma once

#include "engine/checkpoint/checkpoint.h"
#include "engine/prediction/refinement.h"
#include "engine/prediction/registration.h"
#include "engine/training/recipe.h"

namespace voxwarp {

/// A checkpoint's network, as a way to register.
class TrainedNetwork {
 public:
  /// `config` is the checkpoint's own, or one laid over it. Throws an InputError if that is wrong
  /// or does not fit the weights.
  TrainedNetwork(FoundCheckpoint checkpoint, Setting config, Preprocessing preprocessing);

  /// As it was trained, for a caller that needs transforms: an InputError if it gives none.
  explicit TrainedNetwork(const FoundCheckpoint& checkpoint);

  const Recipe& recipe() const { return recipe_; }
  /// See Method.
  bool predicts_label() const { return recipe_.network.method.predicts_label; }

  /// This must outlive it, and its registrars.
  RegistrationMethod method(Precision precision, const Refinement& refinement = {}) const;

 private:
  Registration predict(const Network& network, const Pass& pass, const Pair& pair,
                       Device& device) const;

  NamedArrays weights_;
  bool refinement_helps_;
  Recipe recipe_;
  Preprocessing preprocessing_;
  std::string identity_;
  std::string description_;
};

}  // namespace voxwarp
