// Whether a pair is like those that a network was trained on. A network gives a field and labels
// for any input, with no sign that it is guessing. But its features then have other statistics, and
// its field lines the scans up less well than it did in training.
#pragma once

#include "engine/checkpoint/calibration.h"
#include "models/network.h"

namespace voxwarp {

/// What a network made of one pair.
struct Impression {
  /// Of the moving and the fixed scan: the mean of each of its features, over all the levels.
  std::array<std::vector<float>, 2> signatures;
  /// Of the scans' detail on the network's grid, after its field: see Agreement.
  double agreement = 0;
};

/// `prediction` must have features. It waits for the device.
Impression impression_of(const PairBatch& pair, const Prediction& prediction);

/// Nothing from fewer than four distinct scans.
std::optional<Experience> experience_of(const std::vector<Impression>& impressions);

/// Up to 1 for a pair like those of training, and more the less it is.
double novelty_of(const Impression& pair, const Experience& experience);

/// Whether the scans agree far better than any pair of training, as two of one subject do for a
/// network that was trained between subjects. The images then say more than the network can.
bool agrees_unusually(const Impression& pair, const Experience& experience);

}  // namespace voxwarp
