#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/config/setting.h"

namespace voxwarp {

/// What --config and --set make of `base`. A name that is no file may be a shipped config's, and
/// DeepReg's older layout is translated.
Setting load_config(const std::vector<std::string>& names,
                    const std::vector<std::string>& assignments = {},
                    Setting base = Setting::map());

/// share/voxwarp/configs beside the program's bin/, in a build tree, install prefix or bundle.
std::filesystem::path shipped_config_folder();

}  // namespace voxwarp
