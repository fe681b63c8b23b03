#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace voxwarp {

/// One node of a configuration, whatever syntax it was written in.
struct Setting {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  /// Its name, if its parent is a map.
  std::string key;
  /// A scalar as it was written; the reader decides what type it has.
  std::string text;
  /// The items of a list or the entries of a map, in order.
  std::vector<Setting> children;
  /// Where it was written, such as "study.yaml:14"; empty for a default.
  std::string origin;

  static Setting scalar(std::string text);
  static Setting list(std::vector<Setting> items = {});
  static Setting map();

  /// Null if this is not a map with that key.
  const Setting* find(std::string_view name) const;
  Setting* find(std::string_view name);
  /// Adds or replaces an entry. A null setting becomes a map.
  Setting& set(std::string_view name, Setting value);
  /// The map under `name`, which is added if it is absent. Any other value is an InputError.
  Setting& section(std::string_view name);
  void erase(std::string_view name);
  /// Lays `later` over this setting: maps merge key by key, and anything else replaces.
  void merge(const Setting& later);
};

/// On one line, in YAML's flow style, for messages.
std::string to_string(const Setting& setting);

}  // namespace voxwarp
