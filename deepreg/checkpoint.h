// Models that DeepReg trained: <run>/save/ckpt-<epoch>.index and .data-*, with <run>/config.yaml.
#pragma once

#include <filesystem>
#include <optional>

#include "engine/checkpoint/checkpoint_search.h"

namespace voxwarp {

/// The .index file that `path` stands for: that file, its name without the extension, its data
/// file, or a run folder or save folder, whose newest checkpoint is taken.
std::optional<std::filesystem::path> find_deepreg_checkpoint(const std::filesystem::path& path);

/// Its config is the run's in the present layout, with what DeepReg implies: `orientation:
/// as_stored`, and as `extract_levels` the levels that its heads really read. Of the training state
/// it has only the epoch. Every failure is an InputError.
Checkpoint read_deepreg_checkpoint(const std::filesystem::path& index);

/// open_checkpoint() for DeepReg's checkpoints as well as ours.
FoundCheckpoint open_any_checkpoint(const std::filesystem::path& path, Prefer prefer);

}  // namespace voxwarp
