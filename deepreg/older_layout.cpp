#include "deepreg/older_layout.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "core/config/keys.h"
#include "core/error.h"
#include "core/log.h"

namespace voxwarp {
namespace {

using Kind = Setting::Kind;
using Names = std::initializer_list<std::string_view>;

bool has_kind(const Setting* setting, Kind kind) {
  return setting != nullptr && setting->kind == kind;
}

std::optional<Setting> take(Setting& map, std::string_view key) {
  const Setting* entry = map.find(key);
  if (entry == nullptr) return std::nullopt;
  Setting value = *entry;
  map.erase(key);
  return value;
}

void rename_key(Setting& map, std::string_view from, std::string_view to) {
  if (std::optional<Setting> value = take(map, from)) map.set(to, std::move(*value));
}

std::string name_of(const Setting& component) {
  const Setting* name = component.find("name");
  return name != nullptr ? name->text : "";
}

void rename_component(Setting& component, std::string_view from, const std::string& to) {
  if (name_of(component) == from) component.find("name")->text = to;
}

/// Moves the entries of the map under `key` up into `parent`. False if there is no such map.
bool hoist(Setting& parent, std::string_view key) {
  const Setting* inner = parent.find(key);
  if (!has_kind(inner, Kind::map) && !has_kind(inner, Kind::null)) return false;
  const Setting entries = *inner;
  parent.erase(key);
  if (entries.kind == Kind::map) parent.merge(entries);
  return true;
}

void drop_unchosen(Setting& parent, Names alternatives) {
  for (const std::string_view name : alternatives) {
    if (const std::optional<Setting> unused = take(parent, name)) {
      log_info("{}: the options under {} are not used, as it is not chosen", unused->origin, name);
    }
  }
}

/// `dir: {train: A}` with one `format` and `labeled` becomes `train: {dir: A, format, labeled}`.
void translate_dataset(Setting& dataset) {
  if (has_kind(dataset.find("dir"), Kind::map)) {
    const Setting folders = *dataset.find("dir");
    dataset.erase("dir");
    for (const Setting& folder : folders.children) {
      if (!has_kind(dataset.find(folder.key), Kind::map)) {
        dataset.set(folder.key, {.kind = Kind::map, .origin = folder.origin});
      }
      dataset.find(folder.key)->set("dir", folder);
    }
  }
  for (const std::string_view key : {"format", "labeled"}) {
    const Setting* shared = dataset.find(key);
    bool moved = false;
    for (const std::string_view name : {"train", "valid", "test"}) {
      Setting* split = dataset.find(name);
      if (shared == nullptr || !has_kind(split, Kind::map)) continue;
      split->set(key, *shared);
      moved = true;
    }
    if (moved) dataset.erase(key);
  }
}

/// `backbone: local, local: {...}` becomes `backbone: {name: local, ...}`.
void translate_backbone(Setting& train) {
  if (has_kind(train.find("backbone"), Kind::scalar)) {
    const Setting name = *train.find("backbone");
    train.set("backbone", {.kind = Kind::map, .origin = name.origin}).set("name", name);
  }
  if (!has_kind(train.find("backbone"), Kind::map)) return;
  const std::string name = name_of(*train.find("backbone"));
  if (has_kind(train.find(name), Kind::map)) {
    Setting options = *train.find(name);
    train.erase(name);
    if (name == "global" && options.find("extract_levels") != nullptr) {
      std::vector<int> levels;
      Keys(options).value("extract_levels", levels);
      options.erase("extract_levels");
      if (!levels.empty()) {
        options.set("depth", Setting::scalar(std::to_string(std::ranges::max(levels))));
      }
    }
    train.find("backbone")->merge(options);
  }
  drop_unchosen(train, {"local", "global", "unet"});
}

void translate_image_loss(Setting& loss) {
  if (hoist(loss, name_of(loss))) drop_unchosen(loss, {"lncc", "gncc", "gmi", "ssd"});
}

void translate_label_loss(Setting& loss) {
  const std::string name = name_of(loss);
  if (name == "single_scale" || name == "multi_scale") {
    if (!hoist(loss, name) || loss.find("loss_type") == nullptr) {
      throw InputError(
          "{}: the label loss {} needs {}.loss_type\n  or name the loss itself, such "
          "as dice, with its scales",
          loss.find("name")->origin, name, name);
    }
    rename_key(loss, "loss_type", "name");
    rename_key(loss, "loss_scales", "scales");
    drop_unchosen(loss, {"single_scale", "multi_scale"});
  }
  hoist(loss, name);
  rename_component(loss, "mean-squared", "ssd");
  rename_component(loss, "dice_generalized", "dice");
  rename_key(loss, "neg_weight", "background_weight");
}

void translate_regulariser(Setting& loss) {
  if (loss.find("energy_type") != nullptr) loss.erase("l1");
  rename_key(loss, "energy_type", "name");
  const std::string name = name_of(loss);
  if (name == "gradient-l1" || name == "gradient-l2") {
    rename_component(loss, name, "gradient");
    loss.set("l1", Setting::scalar(name == "gradient-l1" ? "true" : "false"));
  }
  hoist(loss, name);
}

void translate_losses(Setting& losses) {
  hoist(losses, "dissimilarity");
  const auto translate_each = [&](std::string_view kind, void (*translate)(Setting&)) {
    Setting* entry = losses.find(kind);
    if (has_kind(entry, Kind::map)) translate(*entry);
    if (has_kind(entry, Kind::list)) std::ranges::for_each(entry->children, translate);
  };
  translate_each("image", translate_image_loss);
  translate_each("label", translate_label_loss);
  translate_each("regularization", translate_regulariser);
}

void translate_optimizer(Setting& optimizer) {
  for (const auto& [older, name] :
       {std::pair{"adam", "Adam"}, {"sgd", "SGD"}, {"rms", "RMSprop"}}) {
    rename_component(optimizer, older, name);
    if (name_of(optimizer) == name && hoist(optimizer, older)) {
      drop_unchosen(optimizer, {"adam", "sgd", "rms"});
    }
  }
}

}  // namespace

void translate_older_layout(Setting& config) {
  if (Setting* dataset = config.find("dataset")) translate_dataset(*dataset);
  Setting* train = config.find("train");
  if (train == nullptr) return;
  hoist(*train, "model");
  translate_backbone(*train);
  if (Setting* losses = train->find("loss")) translate_losses(*losses);
  if (Setting* optimizer = train->find("optimizer")) translate_optimizer(*optimizer);
}

}  // namespace voxwarp
