#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/config/setting.h"

namespace voxwarp {

/// Lays the files of --config over `base` in order, map by map, and then the assignments of --set,
/// such as "train.epochs=5" or "train.loss.image[1].weight=0.5", whose values are YAML. DeepReg's
/// older layout is translated, and a leading `~/` in any value is expanded.
Setting load_config(const std::vector<std::string>& files,
                    const std::vector<std::string>& assignments = {},
                    Setting base = Setting::map());

/// `name` if it exists, and otherwise the shipped config of that name.
std::filesystem::path find_config(const std::string& name);

/// share/voxwarp/configs beside the program's bin/, in a build tree, install prefix or bundle.
std::filesystem::path shipped_config_folder();

}  // namespace voxwarp
