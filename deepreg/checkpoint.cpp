#include "deepreg/checkpoint.h"

#include <algorithm>
#include <cstdlib>

#include "core/config/keys.h"
#include "core/error.h"
#include "deepreg/older_layout.h"
#include "deepreg/tensor_bundle.h"
#include "deepreg/variable_names.h"
#include "engine/config/config_files.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// The 12 of ckpt-12.index, or -1.
int epoch_of(const fs::path& index) {
  constexpr std::string_view kStart = "ckpt-";
  const std::string name = index.filename();
  return name.starts_with(kStart) && name.ends_with(".index") ? std::atoi(&name[kStart.size()])
                                                              : -1;
}

std::optional<fs::path> newest_index_in(const fs::path& folder) {
  std::optional<fs::path> newest;
  int newest_epoch = -1;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) {
    const int epoch = epoch_of(entry.path());
    if (epoch <= newest_epoch) continue;
    newest_epoch = epoch;
    newest = entry.path();
  }
  return newest;
}

bool is_model_weight(std::string_view path) {
  return path.find("layer_with_weights-") != std::string_view::npos &&
         path.find(".OPTIMIZER_SLOT") == std::string_view::npos &&
         path.ends_with("/VARIABLE_VALUE");
}

/// DeepReg lists its decoder's outputs finest first but indexes them as if coarsest first, so the
/// head for level n reads level lowest + highest - n. Records those levels in `config`.
DeepRegLevels resolve_levels(Setting& config) {
  Keys keys(config);
  Keys& backbone = keys.section("train").section("backbone");
  std::vector<int> levels{0};
  backbone.value("extract_levels", levels);
  if (levels.empty()) backbone.reject("extract_levels", "expected at least one level");
  const auto extremes = std::ranges::minmax(levels);
  if (extremes.min < 0 || extremes.max > 32) backbone.reject("extract_levels", "expected 0 to 32");
  DeepRegLevels result{extremes.max};
  backbone.value("depth", result.depth);
  for (const int level : levels) result.heads.push_back(extremes.min + extremes.max - level);
  if (backbone.has("extract_levels")) {
    std::vector<int> sorted = result.heads;
    std::ranges::sort(sorted);
    config.section("train").section("backbone").set("extract_levels", setting_of(sorted));
  }
  return result;
}

}  // namespace

std::optional<fs::path> find_deepreg_checkpoint(const fs::path& path) {
  std::error_code missing;
  if (fs::is_directory(path, missing)) {
    const std::optional<fs::path> in_run = newest_index_in(path / "save");
    return in_run ? in_run : newest_index_in(path);
  }
  fs::path index = path;
  if (path.extension().string().starts_with(".data-")) index.replace_extension();
  if (index.extension() != ".index") index += ".index";
  return fs::is_regular_file(index, missing) ? std::optional(index) : std::nullopt;
}

Checkpoint read_deepreg_checkpoint(const fs::path& index) {
  const fs::path config_file =
      fs::absolute(index).lexically_normal().parent_path().parent_path() / "config.yaml";
  if (!fs::exists(config_file)) {
    throw InputError(
        "cannot find {}\n  a DeepReg checkpoint needs the config.yaml of its run, one "
        "folder above {}",
        config_file.string(), index.filename().string());
  }
  Checkpoint checkpoint{layer_configs({config_file}, {}, Setting::map(), translate_older_layout)};
  checkpoint.config.section("dataset").set("orientation", Setting::scalar("as_stored"));
  const DeepRegLevels levels = resolve_levels(checkpoint.config);
  checkpoint.model = translate_deepreg_variables(
      read_tensor_bundle(fs::path(index).replace_extension(), is_model_weight), levels);
  checkpoint.training.position.epochs = std::max(epoch_of(index), 0);
  return checkpoint;
}

FoundCheckpoint open_any_checkpoint(const fs::path& path, Prefer prefer) {
  return open_checkpoint(path, prefer, [](const fs::path& at) -> std::optional<FoundCheckpoint> {
    const std::optional<fs::path> index = find_deepreg_checkpoint(at);
    if (!index) return {};
    return {{*index, read_deepreg_checkpoint(*index)}};
  });
}

}  // namespace voxwarp
