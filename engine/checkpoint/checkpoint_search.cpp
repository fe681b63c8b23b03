#include "engine/checkpoint/checkpoint_search.h"

#include <string>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

bool is_folder(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

}  // namespace

fs::path SaveFolder::periodic(int epoch) const {
  return path / ("ckpt-" + std::to_string(epoch) + ".safetensors");
}

std::map<int, fs::path> SaveFolder::periodic_files() const {
  std::map<int, fs::path> files;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, no_folder)) {
    const std::string stem = entry.path().stem();
    const int epoch = to_number<int>(stem.substr(stem.find('-') + 1)).value_or(-1);
    if (epoch >= 0 && entry.path() == periodic(epoch)) files[epoch] = entry.path();
  }
  return files;
}

void SaveFolder::remove_old_periodic_files(int epoch, int keep) const {
  const std::map<int, fs::path> files = periodic_files();
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    std::error_code error;
    if (file->first <= epoch && keep-- <= 0 && !fs::remove(file->second, error) && error) {
      log_warning("cannot remove {}: {}", file->second.string(), error.message());
    }
  }
}

std::optional<FoundCheckpoint> newest_checkpoint(const SaveFolder& folder) {
  std::optional<FoundCheckpoint> newest;
  int damaged = 0;
  const auto is_sound = [&](const fs::path& file) {
    try {
      Checkpoint found = read_checkpoint(file);
      if (!newest || found.training.position.is_past(newest->content.training.position)) {
        newest = {file, std::move(found)};
      }
      return true;
    } catch (const InputError& error) {
      log_warning("{}\n  going back to the newest checkpoint that is sound", error.what());
      ++damaged;
      return false;
    }
  };

  const std::map<int, fs::path> periodic = folder.periodic_files();
  for (auto file = periodic.rbegin(); file != periodic.rend(); ++file) {
    if (is_sound(file->second)) break;
  }
  for (const fs::path& file : {folder.latest(), folder.best()}) {
    if (is_file(file)) is_sound(file);
  }
  if (!newest && damaged > 0) {
    throw InputError("no checkpoint in {} can be read\n  restore one, or start a new run elsewhere",
                     folder.path.string());
  }
  return newest;
}

FoundCheckpoint open_checkpoint(const fs::path& path, Prefer prefer, ForeignReader read_foreign) {
  if (is_folder(path)) {
    const SaveFolder folder{is_folder(path / "save") ? path / "save" : path};
    if (prefer == Prefer::best && is_file(folder.best())) {
      return {folder.best(), read_checkpoint(folder.best())};
    }
    if (auto newest = newest_checkpoint(folder)) return std::move(*newest);
  }
  if (const fs::path named = fs::path(path) += ".safetensors"; is_file(named)) {
    return {named, read_checkpoint(named)};
  }
  if (auto foreign = read_foreign != nullptr ? read_foreign(path) : std::nullopt)
    return std::move(*foreign);
  if (is_file(path)) return {path, read_checkpoint(path)};
  throw InputError(
      "{} {}\n  give a run's folder, or a checkpoint such as logs/NAME/save/best.safetensors",
      is_folder(path) ? "there is no checkpoint in" : "there is no checkpoint", path.string());
}

}  // namespace voxwarp
