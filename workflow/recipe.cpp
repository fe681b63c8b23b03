#include "workflow/recipe.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/paths.h"
#include "deepreg/checkpoint.h"
#include "deepreg/older_layout.h"
#include "engine/inspection/inspection.h"
#include "workflow/host.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

fs::path find_config(const std::string& name) {
  fs::path path = expand_home(name);
  std::error_code error;
  if (fs::exists(path, error) || error) return path;
  std::vector<std::string> shipped;
  for (const auto& entry : fs::directory_iterator(shipped_config_folder(), error)) {
    if (entry.path().extension() != ".yaml") continue;
    if (entry.path().filename() == path || entry.path().stem() == path) {
      log_info("using the shipped config {}", fs::canonical(entry.path()).string());
      return entry.path();
    }
    shipped.push_back(entry.path().filename());
  }
  std::ranges::sort(shipped);
  throw InputError("cannot find the config {} from {}{}{}", name, fs::current_path().string(),
                   shipped.empty() ? "" : "\n  the shipped configs are: ",
                   join_names({shipped.begin(), shipped.end()}));
}

}  // namespace

fs::path shipped_config_folder() { return host().prefix / "share/voxwarp/configs"; }

Setting load_config(const std::vector<std::string>& names,
                    const std::vector<std::string>& assignments, Setting base) {
  std::vector<fs::path> files(names.size());
  std::ranges::transform(names, files.begin(), find_config);
  return layer_configs(files, assignments, std::move(base), translate_older_layout);
}

Recipe RecipeLayers::as_recipe() const {
  Recipe recipe;
  recipe.layers_ = std::make_shared<const RecipeLayers>(*this);
  return recipe;
}

Recipe::Recipe() : layers_(std::make_shared<const RecipeLayers>()) {}

Recipe Recipe::load(const std::vector<std::string>& files) {
  return files.empty() ? Recipe() : RecipeLayers{load_config(files)}.as_recipe();
}

Recipe Recipe::parse(std::string_view yaml) {
  Setting config = parse_yaml(yaml, "the config");
  if (config.kind != Setting::Kind::map)
    throw InputError("a recipe is YAML with keys such as dataset: and train:, and not {}",
                     to_string(config));
  translate_older_layout(config);
  return RecipeLayers{config}.as_recipe();
}

Recipe Recipe::suggest(const fs::path& folder, const SuggestOptions& options) {
  std::optional<FoundCheckpoint> from;
  if (!options.from.empty()) from = open_any_checkpoint(options.from, Prefer::best);
  auto [config, reasons] = suggest_config(folder, options, job_request(options.devices), from);
  return RecipeLayers{std::move(config), {}, std::move(reasons)}.as_recipe();
}

Recipe Recipe::with(std::string assignment) const {
  RecipeLayers layers = *layers_;
  // What was changed no longer has its reason.
  const std::string key = assignment.substr(0, assignment.find_first_of("=["));
  for (auto& [path, reason] : layers.reasons) {
    if (path.starts_with(key)) reason.clear();
  }
  layers.assignments.push_back(std::move(assignment));
  return layers.as_recipe();
}

std::string Recipe::yaml() const { return to_yaml(layers_->resolved(), layers_->reasons); }

}  // namespace voxwarp
