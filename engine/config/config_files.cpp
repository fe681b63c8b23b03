
#include <algorithm>
#include <charconv>
#include <sstream>

#include "core/error.h"
#include "core/text.h"
#include "data/io/paths.h"
#include "engine/config/yaml.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using Kind = Setting::Kind;

constexpr std::ptrdiff_t kMaxKeysInAssignment = 32;

Setting read_config_file(const fs::path& path) {
  std::string text = read_input_file(path, "config", kMaxYamlBytes);
  // YAML allows these line ends, and yaml-cpp does not.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  refuse_false_spaces(text, path.string());
  Setting config = parse_yaml(text, path.string());
  if (config.kind != Kind::map) {
    throw InputError(
        "{} is not a config\n  expected YAML keys such as dataset: and train:, found {}",
        path.string(), config.kind == Kind::null ? "nothing" : "a single value or list");
  }
  return config;
}

void set_origin(Setting& setting, const std::string& origin) {
  setting.origin = origin;
  for (Setting& child : setting.children) set_origin(child, origin);
}

/// The setting that `step`, which is "key" or "key[n]", names in `parent`. A missing key is added.
Setting& descend(Setting& parent, const std::string& step, const std::string& assignment) {
  const std::size_t bracket = step.find('[');
  const std::string key = step.substr(0, bracket);
  if (key.empty()) throw InputError("--set {}: a key is empty", assignment);
  if (parent.kind == Kind::list) {
    throw InputError("--set {}: {} is a list\n  name one of its items, as in {}[{}", assignment,
                     parent.key, parent.key, to_number<int>(key) ? key + "]" : "0]." + key);
  }
  if (parent.kind == Kind::scalar) {
    throw InputError("--set {}: {} is {}, which has no keys", assignment, parent.key, parent.text);
  }
  Setting* entry = parent.find(key);
  if (entry == nullptr) entry = &parent.set(key, {.origin = "--set"});
  if (bracket == std::string::npos) return *entry;

  std::size_t item = 0;
  // A map stands for a list of one, as a resolved config writes it.
  const bool is_map = entry->kind == Kind::map;
  const std::size_t count = is_map ? 1 : entry->children.size();
  const auto [end, error] = std::from_chars(&step[bracket + 1], &step[step.size()], item);
  if (error != std::errc{} || std::string_view(end) != "]" || item >= count) {
    throw InputError(
        "--set {}: there is no {}\n  the config lists {} under {}, counted from 0; to change a "
        "default list, give the whole list",
        assignment, step, counted(count, "item"), key);
  }
  return is_map ? *entry : entry->children[item];
}

void assign(Setting& config, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  const std::string path = assignment.substr(0, equals);
  if (equals == std::string::npos || std::ranges::count(path, '.') >= kMaxKeysInAssignment) {
    throw InputError("--set {}: expected KEY=VALUE, such as train.epochs=5", assignment);
  }
  Setting* target = &config;
  std::istringstream steps(path + ".");
  for (std::string step; std::getline(steps, step, '.');) {
    target = &descend(*target, step, assignment);
  }
  // Only what opens like a list, a map or a quotation is parsed, so a path may hold # or a colon.
  const std::string text = assignment.substr(equals + 1);
  const bool is_yaml = text.empty() || text == "null" || text.find_first_of("[{\"'") == 0;
  Setting value = is_yaml ? parse_yaml(text, "--set " + path) : Setting::scalar(text);
  set_origin(value, "--set");
  value.key = target->key;
  *target = std::move(value);
}

/// With every key that it takes; with none if there is no such loss.
Setting loss_named(const std::string& kind, const Setting& name) try {
  Setting losses;
  losses.section(kind).set("name", name);
  return to_config(from_config<Losses>(losses, DataSetup{}), DataSetup{}).section(kind);
} catch (const InputError&) {
  return {};
}

/// `kind` is the key under a section `loss` that both lie in, if any.
void drop_replaced_keys(const Setting& before, Setting& now, const std::string& kind = {}) {
  const auto new_value = [&](std::string_view key) {
    const Setting* value = now.find(key);
    return value != nullptr && before.find(key) != nullptr && before.find(key)->text != value->text
               ? std::optional(*value)
               : std::nullopt;
  };
  const auto drop = [&](const std::string& key) {
    const Setting* earlier = before.find(key);
    const Setting* entry = now.find(key);
    if (earlier != nullptr && entry != nullptr && earlier->origin == entry->origin &&
        entry->origin != "--set")
      now.erase(key);
  };
  if (const std::optional<Setting> name = new_value("name"); name && !kind.empty()) {
    const Setting chosen = loss_named(kind, *name);
    for (const Setting& entry : loss_named(kind, *before.find("name")).children) {
      if (chosen.find(entry.key) == nullptr && entry.key != "name") drop(entry.key);
    }
  }
  if (const std::optional<Setting> align = new_value("align");
      align && to_lower_case(align->text) != "template") {
    drop("align_loss");
    if (to_lower_case(align->text) != "affine") drop("align_search");
  }
  for (std::size_t n = 0; n < now.children.size() && now.kind == before.kind; ++n) {
    Setting& child = now.children[n];
    const Setting* earlier = now.kind == Kind::map        ? before.find(child.key)
                             : n < before.children.size() ? &before.children[n]
                                                          : nullptr;
    if (earlier != nullptr)
      drop_replaced_keys(*earlier, child, now.key == "loss" ? child.key : kind);
  }
}

void expand_homes(Setting& setting) {
  if (setting.text.find('/') != std::string::npos) setting.text = expand_home(setting.text);
  for (Setting& child : setting.children) expand_homes(child);
}

}  // namespace

Setting layer_configs(const std::vector<fs::path>& files,
                      const std::vector<std::string>& assignments, Setting base,
                      void (*translate)(Setting&)) {
  // Translating after each layer lets the later one win, whichever layout each is in.
  const auto lay = [&](const auto& change) {
    const Setting before = base;
    change();
    translate(base);
    drop_replaced_keys(before, base);
  };
  for (const fs::path& file : files) lay([&] { base.merge(read_config_file(file)); });
  for (const std::string& assignment : assignments) lay([&] { assign(base, assignment); });
  expand_homes(base);
  return base;
}

}  // namespace voxwarp
