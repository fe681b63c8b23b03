#pragma once

#include <optional>
#include <string>

#include "core/config/setting.h"
#include "deepreg/older_layout.h"
#include "engine/config/yaml.h"

namespace voxwarp::python {

/// A config that was given as a dict, from its JSON.
inline std::optional<Setting> config_in(const std::optional<std::string>& json) {
  if (!json) return std::nullopt;
  Setting config = parse_yaml(*json, "the config");
  translate_older_layout(config);
  return config;
}

}  // namespace voxwarp::python
