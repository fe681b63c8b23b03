// Configs as users give them: files, text and assignments.
#pragma once

#include "engine/config/yaml.h"
#include "voxwarp/training.h"

namespace voxwarp {

std::filesystem::path shipped_config_folder();

/// What --config and --set make of `base`. A name that is no file may be a shipped config's, and
/// DeepReg's older layout is translated.
Setting load_config(const std::vector<std::string>& names,
                    const std::vector<std::string>& assignments = {},
                    Setting base = Setting::map());

/// What a Recipe holds.
struct RecipeLayers {
  static const RecipeLayers& of(const Recipe& recipe) { return *recipe.layers_; }

  /// The assignments laid over the config, or if there is none over `otherwise`.
  Setting resolved(const Setting& otherwise = Setting::map()) const {
    return load_config({}, assignments, config.value_or(otherwise));
  }
  Recipe as_recipe() const;

  std::optional<Setting> config;
  std::vector<std::string> assignments;
  Reasons reasons;
};

}  // namespace voxwarp
