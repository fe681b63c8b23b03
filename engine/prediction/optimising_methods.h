// The two ways to register that optimise each pair: `voxwarp register` and `predict --refine`.
#pragma once

#include "engine/prediction/trained_network.h"

namespace voxwarp {

/// An InputError for a key that is wrong or unknown.
RegistrationMethod optimisation_method(const Setting& config);

struct Refinement {
  int steps = 0;
  /// By default, the network's own.
  std::optional<double> spacing_mm;
};

/// `network`, and then a deformable stage with the image loss that it was trained with (lncc if it
/// had none).
RegistrationMethod refined(RegistrationMethod network, const Losses& trained_with,
                           const Refinement& refinement);

}  // namespace voxwarp
