// What keeps a stored run as it began, when a later release has other defaults.
#pragma once

#include "core/config/setting.h"

namespace voxwarp {

/// Gives a checkpoint's config the keys that the release which wrote it did not have or did not
/// record, with the values that it went by.
void add_implied_keys(Setting& stored);

/// Where `config` leaves out a key that the weights were made for, gives it the value in `trained`.
/// A run that `continues` also keeps its values of the keys whose defaults have ever changed.
void inherit_from_checkpoint(Setting& config, const Setting& trained, bool continues);

}  // namespace voxwarp
