// The two ways to register that optimise each pair: `voxwarp register` and `predict --refine`.
#pragma once

#include <optional>

#include "engine/prediction/registration.h"
#include "engine/training/recipe.h"

namespace voxwarp {

/// An affine map and then a deformation, as the section `register` of `config` says. Throws an
/// InputError for a key that is wrong or unknown.
RegistrationMethod optimisation_method(const Setting& config);

struct Refinement {
  int steps = 0;
  /// By default, the network's own.
  std::optional<double> spacing_mm;
};

/// `network`, and then a deformation that improves its field by the image loss that it was trained
/// with (lncc if it had none).
RegistrationMethod refined(RegistrationMethod network, const Recipe& recipe,
                           const Preprocessing& preprocessing, const Refinement& refinement);

}  // namespace voxwarp
