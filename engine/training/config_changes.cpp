#include "engine/training/config_changes.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/error.h"
#include "core/log.h"

namespace voxwarp {
namespace {

constexpr std::array kFixedForARun = {
    "train.method",        "train.backbone",  "train.optimizer.name",       "dataset.image_shape",
    "dataset.fit",         "dataset.spacing", "dataset.moving_image_shape", "dataset.intensity",
    "dataset.orientation", "dataset.labels",  "dataset.fixed_image_shape"};

using Values = std::map<std::string, std::string>;

/// A list of one counts as its item, as it does wherever a config takes both.
void flatten(const Setting& setting, const std::string& path, Values& values) {
  using Kind = Setting::Kind;
  const std::vector<Setting>& children = setting.children;
  if (setting.kind == Kind::scalar) {
    values[path] = setting.text;
  } else if (setting.kind == Kind::map) {
    for (const Setting& entry : children) {
      flatten(entry, path.empty() ? entry.key : path + "." + entry.key, values);
    }
  } else if (children.size() == 1) {
    flatten(children[0], path, values);
  } else {
    for (std::size_t n = 0; n < children.size(); ++n) {
      flatten(children[n], fmt::format("{}[{}]", path, n), values);
    }
  }
}

std::string text_at(const Setting& section, std::string_view key, const std::string& fallback) {
  const Setting* value = section.find(key);
  return value == nullptr || value->kind == Setting::Kind::null ? fallback : to_string(*value);
}

}  // namespace

void inherit_geometry(Setting& config, const Setting& trained) {
  Setting* dataset = config.find("dataset");
  const Setting* earlier = trained.find("dataset");
  if (dataset == nullptr || dataset->kind != Setting::Kind::map || earlier == nullptr) return;
  const auto inherit = [&](std::string_view key) {
    if (text_at(*dataset, key, "").empty() && earlier->find(key) != nullptr) {
      dataset->set(key, *earlier->find(key));
    }
  };
  inherit("orientation");
  if (text_at(*dataset, "fit", "resize") == text_at(*earlier, "fit", "resize")) inherit("spacing");
}

void check_config_changes(const Recipe& before, const Recipe& now, const std::string& source) {
  Values old_values;
  Values new_values;
  flatten(to_config(before), "", old_values);
  flatten(to_config(now), "", new_values);
  std::set<std::string> keys;
  for (const Values* values : {&old_values, &new_values}) {
    for (const auto& entry : *values) keys.insert(entry.first);
  }
  keys.erase("train.epochs");
  // They follow the data files, whose changes are reported by name.
  std::erase_if(keys,
                [](const std::string& key) { return key.starts_with("dataset.training_ranges"); });

  std::string refused;
  std::string allowed;
  for (const std::string& key : keys) {
    const std::string& was = old_values.try_emplace(key, "absent").first->second;
    const std::string& is = new_values.try_emplace(key, "absent").first->second;
    if (was == is) continue;
    const bool is_fixed =
        std::ranges::any_of(kFixedForARun, [&](const char* name) { return key.starts_with(name); });
    (is_fixed ? refused : allowed) += fmt::format("\n  {} was {} and is now {}", key, was, is);
  }
  if (!refused.empty()) {
    throw InputError(
        "cannot continue from {}: the config describes another model{}\n"
        "  undo the change or start a new run; --init_from takes only the weights",
        source, refused);
  }
  if (!allowed.empty()) log_warning("the config differs from that of {}{}", source, allowed);
}

}  // namespace voxwarp
