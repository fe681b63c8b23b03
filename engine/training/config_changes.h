// Continuing a run with a config that need not be the one it began with.
#pragma once

#include <string>

#include "core/config/setting.h"

namespace voxwarp {

/// Where `config` leaves the orientation or spacing to the data, gives it those of `trained`: what
/// the weights were made for.
void inherit_geometry(Setting& config, const Setting& trained);

/// Both configs are resolved. A difference that changes the model, what it sees or the optimiser's
/// state is an InputError that names `source`. Any other gets a warning, train.epochs aside.
void check_config_changes(const Setting& before, const Setting& now, const std::string& source);

}  // namespace voxwarp
