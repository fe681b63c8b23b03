#include "core/config/options.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/config/spelling.h"
#include "core/error.h"

namespace voxwarp {
namespace {

using Kind = Setting::Kind;

/// How values of type T are read from, written to and described in a config.
template <class T>
struct Codec;

template <class Number>
std::optional<Number> parse_number(const Setting& setting) {
  std::string_view text = setting.text;
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return std::isfinite(number) ? std::optional(number) : std::nullopt;
}

template <>
struct Codec<int> {
  static std::string expected() { return "a whole number"; }
  static std::optional<int> read(const Setting& setting) { return parse_number<int>(setting); }
  static Setting write(int value) { return Setting::scalar(std::to_string(value)); }
};

template <>
struct Codec<double> {
  static std::string expected() { return "a number"; }
  static std::optional<double> read(const Setting& setting) {
    return parse_number<double>(setting);
  }
  static Setting write(double value) {
    // YAML 1.1 readers, PyYAML among them, take 1e-05 for text unless it has a point.
    std::string text = fmt::format("{}", value);
    if (text.find('.') == std::string::npos)
      text.insert(std::min(text.find('e'), text.size()), ".0");
    return Setting::scalar(text);
  }
};

template <>
struct Codec<bool> {
  static std::string expected() { return "true or false"; }
  static std::optional<bool> read(const Setting& setting) {
    const std::string word = to_lower_case(setting.text);
    if (word == "true" || word == "yes" || word == "on") return true;
    if (word == "false" || word == "no" || word == "off") return false;
    return std::nullopt;
  }
  static Setting write(bool value) { return Setting::scalar(value ? "true" : "false"); }
};

template <>
struct Codec<std::string> {
  static std::string expected() { return "text"; }
  static std::optional<std::string> read(const Setting& setting) {
    return setting.kind == Kind::scalar ? std::optional(setting.text) : std::nullopt;
  }
  static Setting write(const std::string& value) { return Setting::scalar(value); }
};

template <class Item>
struct Codec<std::vector<Item>> {
  static std::string expected() { return Codec<Item>::expected() + ", or a list of such values"; }
  static std::optional<std::vector<Item>> read(const Setting& setting) {
    std::vector<Item> values;
    for (const Setting& item :
         setting.kind == Kind::list ? setting.children : std::vector{setting}) {
      const std::optional<Item> value = Codec<Item>::read(item);
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
    return values;
  }
  static Setting write(const std::vector<Item>& values) {
    Setting list = Setting::list();
    for (const Item& value : values) list.children.push_back(Codec<Item>::write(value));
    return list;
  }
};

template <>
struct Codec<Extent> {
  static std::string expected() { return "three whole numbers above zero, such as [64, 64, 32]"; }
  static std::optional<Extent> read(const Setting& setting) {
    const auto sizes = Codec<std::vector<int>>::read(setting);
    if (!sizes || sizes->size() != 3 || std::ranges::min(*sizes) < 1) return std::nullopt;
    return Extent{(*sizes)[0], (*sizes)[1], (*sizes)[2]};
  }
  static Setting write(const Extent& value) {
    return Codec<std::vector<int>>::write({value.i, value.j, value.k});
  }
};

std::string place_of(const Setting& setting) {
  return setting.origin.empty() ? "" : setting.origin + ": ";
}

std::string suggestion(std::string_view word, const std::vector<std::string_view>& candidates) {
  const std::string_view closest = closest_spelling(word, candidates);
  return closest.empty() ? "" : fmt::format("did you mean {}? ", closest);
}

bool is_known(const Setting& map, std::string_view key) {
  return std::ranges::find(map.known_keys, key) != map.known_keys.end();
}

void reject_unknown_keys_in(const Setting& setting, const std::string& path) {
  for (std::size_t n = 0; n < setting.children.size(); ++n) {
    const Setting& child = setting.children[n];
    if (setting.kind == Kind::list) {
      reject_unknown_keys_in(child, fmt::format("{}[{}]", path, n));
      continue;
    }
    const std::string child_path = path.empty() ? child.key : path + "." + child.key;
    if (!is_known(setting, child.key)) {
      const std::vector<std::string_view> known(setting.known_keys.begin(),
                                                setting.known_keys.end());
      const Setting* name = is_known(setting, "name") ? setting.find("name") : nullptr;
      const std::string owner = name != nullptr ? name->text : path.empty() ? "a config" : path;
      throw InputError("{}unknown key {}\n  {}{} takes {}", place_of(child), child_path,
                       suggestion(child.key, known), owner,
                       known.empty() ? "no keys" : join_names(known));
    }
    reject_unknown_keys_in(child, child_path);
  }
}

}  // namespace

Options::Options(Setting& root) : root_(&root) {
  if (root.kind == Kind::null) root.kind = Kind::map;
  if (root.kind != Kind::map) {
    throw InputError("{}expected keys and values, found {}", place_of(root), to_string(root));
  }
}

const Setting* Options::peek(std::string_view key) const {
  Setting& map = node();
  if (!is_known(map, key)) map.known_keys.emplace_back(key);
  const Setting* value = map.find(key);
  return value != nullptr && value->kind != Kind::null ? value : nullptr;
}

template <class T>
std::optional<T> Options::find(std::string_view key) const {
  const Setting* setting = peek(key);
  if (setting == nullptr) return std::nullopt;
  std::optional<T> value = Codec<T>::read(*setting);
  if (!value) reject(key, "expected " + Codec<T>::expected());
  return value;
}

template <class T>
void Options::set(std::string_view key, const T& value) const {
  peek(key);
  node().set(key, Codec<T>::write(value));
}

template <class T>
T Options::at_least(std::string_view key, T lowest,
                    std::optional<std::type_identity_t<T>> fallback) const {
  const T value = fallback ? get(key, *fallback) : require<T>(key);
  if (value < lowest) reject(key, fmt::format("expected at least {}", lowest));
  return value;
}

double Options::positive(std::string_view key, std::optional<double> fallback) const {
  const double value = fallback ? get(key, *fallback) : require<double>(key);
  if (value <= 0) reject(key, "expected a number above zero");
  return value;
}

double Options::fraction(std::string_view key, std::optional<double> fallback) const {
  const double value = fallback ? get(key, *fallback) : require<double>(key);
  if (value < 0 || value > 1) reject(key, "expected a number from 0 to 1");
  return value;
}

std::size_t Options::one_of(std::string_view key, const std::vector<std::string_view>& names,
                            std::optional<std::string_view> fallback) const {
  const std::string word = fallback ? get(key, std::string(*fallback)) : require<std::string>(key);
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) {
    reject(key, fmt::format("{}expected one of {}", suggestion(word, names), join_names(names)));
  }
  return found - names.begin();
}

Options Options::section(std::string_view key) const {
  const Setting* value = peek(key);
  if (value == nullptr) {
    node().set(key, Setting::map());
  } else if (value->kind != Kind::map) {
    reject(key, "expected keys and values");
  }
  return child({std::string(key), std::nullopt});
}

std::vector<Options> Options::sections(std::string_view key) const {
  const Setting* value = peek(key);
  if (value == nullptr) return {};
  if (value->kind != Kind::list) return {section(key)};
  std::vector<Options> items;
  for (std::size_t n = 0; n < value->children.size(); ++n) {
    if (value->children[n].kind != Kind::map) reject(key, "expected keys and values in each item");
    items.push_back(child({std::string(key), n}));
  }
  return items;
}

void Options::reject(std::string_view key, std::string_view problem) const {
  const Setting* value = peek(key);
  if (value == nullptr) throw InputError("{}{}: {}", place_of(node()), path_of(key), problem);
  throw InputError("{}{} is {}\n  {}", place_of(*value), path_of(key), to_string(*value), problem);
}

void Options::reject_unknown_keys() const { reject_unknown_keys_in(node(), path_); }

Setting& Options::node() const {
  Setting* at = root_;
  for (const Step& step : steps_) {
    at = at->find(step.key);
    if (step.item) at = &at->children[*step.item];
  }
  return *at;
}

std::string Options::path_of(std::string_view key) const {
  return path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
}

Options Options::child(Step step) const {
  Options view = *this;
  view.path_ = path_of(step.key) + (step.item ? fmt::format("[{}]", *step.item) : "");
  view.steps_.push_back(std::move(step));
  return view;
}

void Options::reject_missing(std::string_view key) const {
  const Setting& map = node();
  for (const Setting& entry : map.children) {
    if (!is_known(map, entry.key) && !closest_spelling(entry.key, {key}).empty()) {
      throw InputError("{}unknown key {}\n  did you mean {}? That key is required", place_of(entry),
                       path_of(entry.key), key);
    }
  }
  throw InputError("{}the required key {} is missing", place_of(map), path_of(key));
}

#define VOXWARP_OPTION_TYPE(T)                                        \
  template std::optional<T> Options::find<T>(std::string_view) const; \
  template void Options::set<T>(std::string_view, const T&) const
VOXWARP_OPTION_TYPE(bool);
VOXWARP_OPTION_TYPE(int);
VOXWARP_OPTION_TYPE(double);
VOXWARP_OPTION_TYPE(std::string);
VOXWARP_OPTION_TYPE(Extent);
VOXWARP_OPTION_TYPE(std::vector<int>);
VOXWARP_OPTION_TYPE(std::vector<double>);
VOXWARP_OPTION_TYPE(std::vector<std::string>);
template int Options::at_least(std::string_view, int, std::optional<int>) const;
template double Options::at_least(std::string_view, double, std::optional<double>) const;

}  // namespace voxwarp
