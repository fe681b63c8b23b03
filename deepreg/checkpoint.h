#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/host_array.h"
#include "engine/checkpoint/checkpoint.h"

namespace voxwarp {

/// What the paths of DeepReg's variables leave unsaid.
struct DeepRegLevels {
  int depth = 0;
  /// The level that each head reads, in the order of the heads.
  std::vector<int> heads;
};

/// Gives the variables of DeepReg's local, unet or global backbone our names and order of axes.
/// Batch norms are marked as long trained, so that their statistics are used uncorrected, as Keras
/// uses them. A variable of any other network is an InputError.
NamedArrays translate_deepreg_variables(const NamedArrays& variables, const DeepRegLevels& levels);

// Models that DeepReg trained: <run>/save/ckpt-<epoch>.index and .data-*, with <run>/config.yaml.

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
