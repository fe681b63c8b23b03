// What a finished run has measured of its model, for prediction to go by.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace voxwarp {

/// A change to the losses of train.refine.
struct RefinementWeights {
  /// They multiply the weights of the config.
  double label = 1;
  double image = 1;
  /// In place of the config's, unless it is empty.
  std::string image_loss;

  bool operator==(const RefinementWeights&) const = default;
};

/// What the network made of its training scans: see engine/prediction/novelty.h.
struct Experience {
  /// Of each number of a scan's signature.
  std::vector<float> mean;
  std::vector<float> deviation;
  /// The furthest that any of the scans lay from the others.
  double most_distance = 0;
  /// The least and the most that a pair agreed after the network.
  double least_agreement = 0;
  double most_agreement = 0;
};

struct Calibration {
  /// What did best on the validation pairs.
  enum class Winner { refined, network, optimisation };

  Winner winner = Winner::refined;
  RefinementWeights weights;
  std::optional<Experience> experience;
};

}  // namespace voxwarp
