// Which checkpoint a path stands for.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "engine/checkpoint/checkpoint.h"

namespace voxwarp {

/// The names in a run's folder save/.
struct SaveFolder {
  std::filesystem::path path;

  std::filesystem::path periodic(int epoch) const;
  std::filesystem::path best() const { return path / "best.safetensors"; }
  std::filesystem::path latest() const { return path / "latest.safetensors"; }
  /// The periodic checkpoints that exist, by epoch.
  std::map<int, std::filesystem::path> periodic_files() const;
  /// Leaves the `keep` newest of those up to `epoch`, and any that are later.
  void remove_old_periodic_files(int epoch, int keep) const;
};

struct FoundCheckpoint {
  std::filesystem::path path;
  Checkpoint content;
};

/// The sound checkpoint that has come furthest, with a warning for each damaged one on the way to
/// it. Nothing if the folder has no checkpoint; an InputError if it has only damaged ones.
std::optional<FoundCheckpoint> newest_checkpoint(const SaveFolder& folder);

/// Which of a run's checkpoints its folder stands for. A run without validation has no best one,
/// and gives its newest.
enum class Prefer { best, newest };

/// Gives the checkpoint of another program that a path stands for, if there is one.
using ForeignReader = std::optional<FoundCheckpoint> (*)(const std::filesystem::path&);

/// `path` is a file, with or without its extension, a run folder or its save/ folder. Every failure
/// is an InputError.
FoundCheckpoint open_checkpoint(const std::filesystem::path& path, Prefer prefer,
                                ForeignReader read_foreign = nullptr);

}  // namespace voxwarp
