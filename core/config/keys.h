// Options are plain structs whose initialisers are their defaults. Each has a function
// describe(Keys&, T&) that names its keys and limits once, and serves both to fill the struct from
// a config and to write it as one.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/config/setting.h"
#include "core/shape.h"

namespace voxwarp {

/// A kind of component is a variant of structs, each with a static member `name`.
template <class... Components>
std::string_view name_of(const std::variant<Components...>& chosen) {
  return std::visit([](const auto& component) { return component.name; }, chosen);
}

/// Every component of the same kind, with its defaults.
template <class... Components>
std::vector<std::variant<Components...>> alternatives_of(const std::variant<Components...>&) {
  return {Components{}...};
}

/// T is bool, int, double, std::string, Extent (a list of three), or a std::vector of int, double
/// or std::string (a list, or one value).
template <class T>
Setting setting_of(const T& value);

/// Binds the keys of one map in a config to the members of a struct. Where the config has the key,
/// the member takes its value; null counts as absent. Either way the member is then checked, and
/// recorded for resolved(). All errors are InputErrors that give the key, and its file and line.
class Keys {
 public:
  /// With no config, to check and record a struct as it is.
  Keys() = default;
  /// `config` must outlive it.
  explicit Keys(const Setting& config);

  bool is_reading() const { return given_ != nullptr; }
  /// The value as it was written, for a key that takes several forms; null if it is absent.
  const Setting* peek(std::string_view key);
  bool has(std::string_view key) { return peek(key) != nullptr; }
  /// A config must have this key.
  void require(std::string_view key);
  /// Whether an optional member has a value to bind, as it does if the config has the key.
  template <class T>
  bool present(std::string_view key, std::optional<T>& member) {
    if (has(key) && !member) member = T{};
    return member.has_value();
  }

  /// For the types of setting_of().
  template <class T>
  void value(std::string_view key, T& member);
  template <class T>
  void value(std::string_view key, std::optional<T>& member) {
    if (present(key, member)) value(key, *member);
  }
  template <class T>
  void at_least(std::string_view key, T& member, T lowest);
  template <class T>
  void between(std::string_view key, T& member, T lowest, T highest);
  /// A number above zero.
  void positive(std::string_view key, double& member);
  /// A number in [0, 1].
  void fraction(std::string_view key, double& member);

  /// `member` is an enum, or a position, and `names` are those of its values in order.
  template <class Enum>
  void one_of(std::string_view key, Enum& member, const std::vector<std::string_view>& names) {
    std::string word(names.at(static_cast<std::size_t>(member)));
    member = static_cast<Enum>(position_of(key, word, names));
  }
  /// Binds a word that must be among `names` in any letter case, and returns its position.
  std::size_t position_of(std::string_view key, std::string& word,
                          const std::vector<std::string_view>& names);
  /// Binds `name` to `key`, and chooses that component. One that is new starts from its defaults.
  template <class... Components>
  void component(std::string_view key, std::string name, std::variant<Components...>& chosen) {
    const std::size_t index = position_of(key, name, {Components::name...});
    if (index != chosen.index()) chosen = alternatives_of(chosen)[index];
  }
  template <class... Components>
  void component(std::variant<Components...>& chosen) {
    component("name", std::string(name_of(chosen)), chosen);
  }

  /// The map under `key`, which is empty if it is absent. It lasts as long as this does.
  Keys& section(std::string_view key);
  /// For a key that takes one map or a list of them, which replace `items`. Calls
  /// describe_item(Keys&, Item&) for each. An empty list is not recorded.
  template <class Item, class Describe>
  void each(std::string_view key, std::vector<Item>& items, const Describe& describe_item) {
    const std::vector<Keys*> maps = sections(key, items.size());
    if (has(key)) items = std::vector<Item>(maps.size());
    for (std::size_t n = 0; n < maps.size(); ++n) describe_item(*maps[n], items[n]);
  }
  void record(std::string_view key, Setting value) { recorded_.set(key, std::move(value)); }

  /// Throws "<file>:<line>: <path>.<key> is <value>: <problem>".
  [[noreturn]] void reject(std::string_view key, std::string_view problem) const;
  /// Throws for the first key, here or in a section, that nothing asked for.
  void reject_unknown_keys() const;
  /// All that was bound, here and in the sections.
  Setting resolved() const;

 private:
  std::vector<Keys*> sections(std::string_view key, std::size_t count_if_absent);
  Keys& open(std::string_view key, const std::string& path, const Setting* given);
  std::string path_of(std::string_view key) const;
  bool is_known(std::string_view key) const;

  const Setting* given_ = nullptr;
  /// Such as "image" and "train.loss.image[1]".
  std::string key_;
  std::string path_;
  std::vector<std::string> known_;
  Setting recorded_ = Setting::map();
  std::list<Keys> sections_;
};

/// `options` checked, and with the defaults that depend on other members filled in.
template <class T, class... Context>
T resolved(T options, const Context&... context) {
  Keys keys;
  describe(keys, options, context...);
  return options;
}

/// The defaults, changed as `config` says. A key that they do not have is an error.
template <class T, class... Context>
T from_config(const Setting& config, const Context&... context) {
  Keys keys(config);
  T options;
  describe(keys, options, context...);
  keys.reject_unknown_keys();
  return options;
}

/// Checks `options`, and writes them with every default.
template <class T, class... Context>
Setting to_config(T options, const Context&... context) {
  Keys keys;
  describe(keys, options, context...);
  return keys.resolved();
}

}  // namespace voxwarp
