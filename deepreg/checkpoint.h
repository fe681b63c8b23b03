// Models that DeepReg trained: <run>/save/ckpt-<epoch>.index and .data-*, with <run>/config.yaml.
#pragma once

#include <filesystem>
#include <optional>

#include "core/config/setting.h"
#include "core/named_arrays.h"
#include "engine/checkpoint/checkpoint_search.h"

namespace voxwarp {

struct DeepRegCheckpoint {
  /// The run's config in the present layout, with what DeepReg implies: `orientation: as_stored`,
  /// and as `extract_levels` the levels that its heads really read.
  Setting config;
  /// Named as in our own checkpoints, without the prefix "model/".
  NamedArrays model;
};

/// The .index file that `path` stands for: that file, its name without the extension, its data
/// file, or a run folder or save folder, whose newest checkpoint is taken.
std::optional<std::filesystem::path> find_deepreg_checkpoint(const std::filesystem::path& path);

/// Every failure is an InputError.
DeepRegCheckpoint read_deepreg_checkpoint(const std::filesystem::path& index);

/// open_checkpoint() for DeepReg's checkpoints as well as ours.
FoundCheckpoint open_any_checkpoint(const std::filesystem::path& path, Prefer prefer);

}  // namespace voxwarp
