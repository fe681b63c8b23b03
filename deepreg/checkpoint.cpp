#include "deepreg/checkpoint.h"

#include <algorithm>
#include <cstdlib>

#include "core/config/options.h"
#include "core/error.h"
#include "deepreg/tensor_bundle.h"
#include "deepreg/variable_names.h"
#include "engine/config/config_files.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> newest_index_in(const fs::path& folder) {
  constexpr std::string_view kStart = "ckpt-";
  std::optional<fs::path> newest;
  long newest_epoch = -1;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kStart) || !name.ends_with(".index")) continue;
    const long epoch = std::strtol(&name[kStart.size()], nullptr, 10);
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
/// head for level n reads level lowest + highest - n. Records those levels in `backbone`.
DeepRegLevels resolve_levels(const Options& backbone) {
  const auto levels = backbone.find<std::vector<int>>("extract_levels").value_or(std::vector{0});
  if (levels.empty()) backbone.reject("extract_levels", "expected at least one level");
  const auto extremes = std::ranges::minmax(levels);
  if (extremes.min < 0 || extremes.max > 32) backbone.reject("extract_levels", "expected 0 to 32");
  DeepRegLevels result{backbone.find<int>("depth").value_or(extremes.max)};
  for (const int level : levels) result.heads.push_back(extremes.min + extremes.max - level);
  if (backbone.has("extract_levels")) {
    std::vector<int> sorted = result.heads;
    std::ranges::sort(sorted);
    backbone.set("extract_levels", sorted);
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

DeepRegCheckpoint read_deepreg_checkpoint(const fs::path& index) {
  const fs::path config_file =
      fs::absolute(index).lexically_normal().parent_path().parent_path() / "config.yaml";
  if (!fs::exists(config_file)) {
    throw InputError(
        "cannot find {}\n  a DeepReg checkpoint needs the config.yaml of its run, one "
        "folder above {}",
        config_file.string(), index.filename().string());
  }
  DeepRegCheckpoint checkpoint{load_config({config_file})};
  const Options config(checkpoint.config);
  config.section("dataset").set<std::string>("orientation", "as_stored");
  const DeepRegLevels levels = resolve_levels(config.section("train").section("backbone"));
  checkpoint.model = translate_deepreg_variables(
      read_tensor_bundle(fs::path(index).replace_extension(), is_model_weight), levels);
  return checkpoint;
}

}  // namespace voxwarp
