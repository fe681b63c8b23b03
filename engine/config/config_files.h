#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/config/setting.h"

namespace voxwarp {

/// Lays YAML files over `base` in order, map by map, and then assignments such as "train.epochs=5"
/// or "train.loss.image[1].weight=0.5", whose values are YAML. `translate` rewrites the result
/// after each, and a leading `~/` in any value is expanded.
Setting layer_configs(const std::vector<std::filesystem::path>& files,
                      const std::vector<std::string>& assignments, Setting base,
                      void (*translate)(Setting&));

}  // namespace voxwarp
