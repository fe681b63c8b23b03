// Continuing a run with a config that need not be the one it began with.
#pragma once

#include <string>

#include "engine/training/recipe.h"

namespace voxwarp {

/// Where `config` leaves the orientation or spacing to the data, gives it those of `trained`: what
/// the weights were made for.
void inherit_geometry(Setting& config, const Setting& trained);

/// A difference that changes the network, what it sees or the optimiser's state is an InputError
/// that names `source`. Any other gets a warning, train.epochs aside.
void check_config_changes(const Recipe& before, const Recipe& now, const std::string& source);

}  // namespace voxwarp
