#include "core/config/keys.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/text.h"

namespace voxwarp {
namespace {

using Kind = Setting::Kind;

// For each type of value: what a message calls it, and how it is read and written.

std::string expected(int) { return "a whole number"; }
std::string expected(Index) { return expected(0); }
std::string expected(double) { return "a number"; }
std::string expected(bool) { return "true or false"; }
std::string expected(const std::string&) { return "text"; }
std::string expected(Extent) { return "three whole numbers above zero, such as [64, 64, 32]"; }
template <class Item>
std::string expected(const std::vector<Item>&) {
  return expected(Item{}) + ", or a list of such values";
}

template <class Number>
bool read(const Setting& setting, Number& value) {
  const auto number = to_number<Number>(setting.text.substr(setting.text.starts_with('+') ? 1 : 0));
  value = number.value_or(0);
  return number && std::isfinite(value);
}

bool read(const Setting& setting, bool& value) {
  const std::string word = to_lower_case(setting.text);
  value = word == "true" || word == "yes" || word == "on";
  return value || word == "false" || word == "no" || word == "off";
}

bool read(const Setting& setting, std::string& value) {
  value = setting.text;
  return setting.kind == Kind::scalar;
}

template <class Item>
bool read(const Setting& setting, std::vector<Item>& values) {
  values.clear();
  return std::ranges::all_of(
      setting.kind == Kind::list ? setting.children : std::vector{setting},
      [&](const Setting& item) { return read(item, values.emplace_back()); });
}

bool read(const Setting& setting, Extent& value) {
  std::vector<int> sizes;
  if (!read(setting, sizes) || sizes.size() != 3) return false;
  value = {sizes[0], sizes[1], sizes[2]};
  return std::ranges::min(sizes) > 0;
}

template <class Plain>
Setting written(const Plain& value) {
  return Setting::scalar(fmt::format("{}", value));
}

/// YAML 1.1 readers, PyYAML among them, take 1e-05 for text unless it has a point.
Setting written(double value) {
  std::string text = fmt::format("{}", value);
  if (std::isfinite(value) && text.find('.') == std::string::npos)
    text.insert(std::min(text.find('e'), text.size()), ".0");
  return Setting::scalar(text);
}

template <class Item>
Setting written(const std::vector<Item>& values) {
  Setting list = Setting::list();
  for (const Item& value : values) list.children.push_back(written(value));
  return list;
}

Setting written(Extent value) { return written(std::vector{value.i, value.j, value.k}); }

const Setting* value_in(const Setting* map, std::string_view key) {
  const Setting* value = map != nullptr ? map->find(key) : nullptr;
  return value != nullptr && value->kind != Kind::null ? value : nullptr;
}

std::string place_of(const Setting* setting) {
  return setting == nullptr || setting->origin.empty() ? "" : setting->origin + ": ";
}

}  // namespace

template <class T>
Setting setting_of(const T& value) {
  return written(value);
}

Keys::Keys(const Setting& config) : given_(&config) {
  if (config.kind != Kind::map && config.kind != Kind::null) {
    throw InputError("{}expected keys and values, found {}", place_of(&config), to_string(config));
  }
}

const Setting* Keys::peek(std::string_view key) {
  if (!is_known(key)) known_.emplace_back(key);
  return value_in(given_, key);
}

void Keys::require(std::string_view key) {
  if (has(key) || !is_reading()) return;
  for (const Setting& entry : given_->children) {
    if (!is_known(entry.key) && !closest_spelling(entry.key, {key}).empty()) {
      throw InputError("{}unknown key {}\n  did you mean {}? That key is required",
                       place_of(&entry), path_of(entry.key), key);
    }
  }
  throw InputError("{}the required key {} is missing", place_of(given_), path_of(key));
}

// A member's own value is read back too, so that it meets the same rules as a config's.
template <class T>
void Keys::value(std::string_view key, T& member) {
  const Setting* given = peek(key);
  const Setting& own = recorded_.set(key, setting_of(member));
  if (!read(given != nullptr ? *given : own, member)) reject(key, "expected " + expected(member));
  record(key, setting_of(member));
}

template <class T>
void Keys::at_least(std::string_view key, T& member, T lowest) {
  value(key, member);
  if (member < lowest) reject(key, fmt::format("expected at least {}", lowest));
}

template <class T>
void Keys::between(std::string_view key, T& member, T lowest, T highest) {
  at_least(key, member, lowest);
  if (member > highest) reject(key, fmt::format("expected at most {}", highest));
}

void Keys::positive(std::string_view key, double& member) {
  value(key, member);
  if (member <= 0) reject(key, "expected a number above zero");
}

void Keys::fraction(std::string_view key, double& member) {
  value(key, member);
  if (member < 0 || member > 1) reject(key, "expected a number from 0 to 1");
}

std::size_t Keys::position_of(std::string_view key, std::string& word,
                              const std::vector<std::string_view>& names) {
  value(key, word);
  const auto found = std::ranges::find(names, to_lower_case(word), [](std::string_view name) {
    return to_lower_case(std::string(name));
  });
  if (found == names.end()) {
    reject(key, fmt::format("{}expected one of {}", did_you_mean(word, names), join_names(names)));
  }
  if (*found != word) record(key, Setting::scalar(word = *found));
  return found - names.begin();
}

Keys& Keys::section(std::string_view key) {
  static const Setting empty = Setting::map();
  const Setting* given = peek(key);
  if (given != nullptr && given->kind != Kind::map) reject(key, "expected keys and values");
  return open(key, path_of(key), given == nullptr && is_reading() ? &empty : given);
}

std::vector<Keys*> Keys::sections(std::string_view key, std::size_t count_if_absent) {
  const Setting* given = peek(key);
  if (given != nullptr && given->kind != Kind::list) return {&section(key)};
  if (given == nullptr && count_if_absent == 1) return {&open(key, path_of(key), nullptr)};
  std::vector<Keys*> maps;
  for (std::size_t n = 0; n < (given != nullptr ? given->children.size() : count_if_absent); ++n) {
    const Setting* item = given != nullptr ? &given->children[n] : nullptr;
    if (item != nullptr && item->kind != Kind::map) {
      reject(key, "expected keys and values in each item");
    }
    maps.push_back(&open(key, fmt::format("{}[{}]", path_of(key), n), item));
  }
  return maps;
}

Keys& Keys::open(std::string_view key, const std::string& path, const Setting* given) {
  const auto opened = std::ranges::find(sections_, path, &Keys::path_);
  if (opened != sections_.end()) return *opened;
  // This keeps the section's place among the keys, for resolved() to fill.
  record(key, {});
  Keys& inner = sections_.emplace_back();
  inner.given_ = given;
  inner.key_ = key;
  inner.path_ = path;
  return inner;
}

void Keys::reject(std::string_view key, std::string_view problem) const {
  const Setting own = resolved();
  const Setting* value = value_in(given_, key);
  if (value == nullptr) value = own.find(key);
  if (value == nullptr) throw InputError("{}{}: {}", place_of(given_), path_of(key), problem);
  throw InputError("{}{} is {}\n  {}", place_of(value), path_of(key), to_string(*value), problem);
}

void Keys::reject_unknown_keys() const {
  if (!is_reading()) return;
  for (const Setting& entry : given_->children) {
    if (!is_known(entry.key)) {
      const std::vector<std::string_view> known(known_.begin(), known_.end());
      const Setting* name = recorded_.find("name");
      const std::string owner = name != nullptr ? name->text : path_.empty() ? "a config" : path_;
      throw InputError("{}unknown key {}\n  {}{} takes {}", place_of(&entry), path_of(entry.key),
                       did_you_mean(entry.key, known), owner, join_names(known));
    }
    for (const Keys& inner : sections_) {
      if (inner.key_ == entry.key) inner.reject_unknown_keys();
    }
  }
}

Setting Keys::resolved() const {
  Setting map = recorded_;
  for (const Keys& inner : sections_) {
    if (std::ranges::count(sections_, inner.key_, &Keys::key_) == 1) {
      map.set(inner.key_, inner.resolved());
    } else {
      Setting& list = *map.find(inner.key_);
      list.kind = Kind::list;
      list.children.push_back(inner.resolved());
    }
  }
  return map;
}

std::string Keys::path_of(std::string_view key) const {
  return path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
}

bool Keys::is_known(std::string_view key) const {
  return std::ranges::find(known_, key) != known_.end();
}

#define VOXWARP_OPTION_TYPE(T)              \
  template Setting setting_of<T>(const T&); \
  template void Keys::value<T>(std::string_view, T&)
VOXWARP_OPTION_TYPE(bool);
VOXWARP_OPTION_TYPE(int);
VOXWARP_OPTION_TYPE(double);
VOXWARP_OPTION_TYPE(std::string);
VOXWARP_OPTION_TYPE(Extent);
VOXWARP_OPTION_TYPE(std::vector<int>);
VOXWARP_OPTION_TYPE(std::vector<Index>);
VOXWARP_OPTION_TYPE(std::vector<double>);
VOXWARP_OPTION_TYPE(std::vector<std::string>);
template void Keys::at_least(std::string_view, int&, int);
template void Keys::at_least(std::string_view, double&, double);
template void Keys::between(std::string_view, int&, int, int);
template void Keys::between(std::string_view, double&, double, double);

}  // namespace voxwarp
