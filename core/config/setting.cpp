#include "core/config/setting.h"

#include <utility>

#include "core/error.h"

namespace voxwarp {

Setting Setting::scalar(std::string text) {
  return {.kind = Kind::scalar, .text = std::move(text)};
}

Setting Setting::list(std::vector<Setting> items) {
  return {.kind = Kind::list, .children = std::move(items)};
}

Setting Setting::map() { return {.kind = Kind::map}; }

const Setting* Setting::find(std::string_view name) const {
  if (kind != Kind::map) return nullptr;
  for (const Setting& child : children) {
    if (child.key == name) return &child;
  }
  return nullptr;
}

Setting* Setting::find(std::string_view name) {
  return const_cast<Setting*>(std::as_const(*this).find(name));
}

Setting& Setting::set(std::string_view name, Setting value) {
  if (kind == Kind::null) kind = Kind::map;
  value.key = name;
  if (Setting* existing = find(name)) return *existing = std::move(value);
  return children.emplace_back(std::move(value));
}

Setting& Setting::section(std::string_view name) {
  Setting* entry = find(name);
  if (entry == nullptr || entry->kind == Kind::null) return set(name, map());
  if (entry->kind == Kind::map) return *entry;
  throw InputError("{}: {} is {}\n  expected keys and values", entry->origin, name,
                   to_string(*entry));
}

void Setting::erase(std::string_view name) {
  std::erase_if(children, [&](const Setting& child) { return child.key == name; });
}

void Setting::merge(const Setting& later) {
  if (kind != Kind::map || later.kind != Kind::map) {
    std::string own_key = std::move(key);
    *this = later;
    key = std::move(own_key);
    return;
  }
  for (const Setting& entry : later.children) {
    if (Setting* existing = find(entry.key)) {
      existing->merge(entry);
    } else {
      children.push_back(entry);
    }
  }
}

std::string to_string(const Setting& setting) {
  if (setting.kind == Setting::Kind::null) return "null";
  if (setting.kind == Setting::Kind::scalar) return setting.text.empty() ? "\"\"" : setting.text;
  const bool is_map = setting.kind == Setting::Kind::map;
  std::string inside;
  for (const Setting& child : setting.children) {
    if (!inside.empty()) inside += ", ";
    if (is_map) inside += child.key + ": ";
    inside += to_string(child);
  }
  return is_map ? "{" + inside + "}" : "[" + inside + "]";
}

}  // namespace voxwarp
