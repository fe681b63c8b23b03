#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/config/setting.h"
#include "core/shape.h"

namespace voxwarp {

/// A strict view of one map in a configuration, through which a component reads its own options.
///
/// Every lookup is remembered, so that reject_unknown_keys() can name what nobody asked for. Every
/// default is written back, so that a tree that has been read is the resolved config. A key whose
/// value is null counts as absent. All errors are InputErrors that give the file, line and key.
///
/// T is bool, int, double, std::string, Extent (a list of three), or a std::vector of int, double
/// or std::string (a list, or one value). The tree must outlive the view.
class Options {
 public:
  explicit Options(Setting& root);

  /// Such as "train.loss.image[1]".
  const std::string& path() const { return path_; }

  /// The value as it was written, for a key that takes several forms; null if it is absent. The
  /// pointer lasts until the next call on any view of the tree.
  const Setting* peek(std::string_view key) const;
  bool has(std::string_view key) const { return peek(key) != nullptr; }

  template <class T>
  std::optional<T> find(std::string_view key) const;
  template <class T>
  T require(std::string_view key) const {
    if (!has(key)) reject_missing(key);
    return *find<T>(key);
  }
  template <class T>
  T get(std::string_view key, const T& fallback) const {
    if (!has(key)) set(key, fallback);
    return *find<T>(key);
  }
  /// Records a value that was worked out rather than given.
  template <class T>
  void set(std::string_view key, const T& value) const;

  /// A number, required if there is no fallback, that must be at least `lowest`.
  template <class T>
  T at_least(std::string_view key, T lowest,
             std::optional<std::type_identity_t<T>> fallback = {}) const;
  /// A number above zero.
  double positive(std::string_view key, std::optional<double> fallback = {}) const;
  /// A number in [0, 1].
  double fraction(std::string_view key, std::optional<double> fallback = {}) const;

  /// The position in `names` of the key's value; required if there is no fallback.
  std::size_t one_of(std::string_view key, const std::vector<std::string_view>& names,
                     std::optional<std::string_view> fallback = {}) const;
  template <class Value>
  Value choice(std::string_view key,
               std::initializer_list<std::pair<std::string_view, Value>> choices,
               std::optional<std::string_view> fallback = {}) const {
    std::vector<std::string_view> names;
    names.reserve(choices.size());
    for (const auto& entry : choices) names.push_back(entry.first);
    return choices.begin()[one_of(key, names, fallback)].second;
  }
  /// The row of a table of components whose member `name` is the key's value.
  template <class Table>
  const auto& row_of(std::string_view key, const Table& table,
                     std::optional<std::string_view> fallback = {}) const {
    std::vector<std::string_view> names;
    names.reserve(table.size());
    for (const auto& row : table) names.push_back(row.name);
    return table[one_of(key, names, fallback)];
  }

  /// The map under `key`, which is made empty if it is absent.
  Options section(std::string_view key) const;
  /// The maps under a key that takes one map or a list of them; none if it is absent.
  std::vector<Options> sections(std::string_view key) const;

  /// Throws "<file>:<line>: <path>.<key> is <value>: <problem>".
  [[noreturn]] void reject(std::string_view key, std::string_view problem) const;
  /// Throws for the first key, here or in a section that was opened, that nobody looked for.
  void reject_unknown_keys() const;

 private:
  // A view finds its map by key and position from the root on each use, because writing a default
  // may move the nodes around it.
  struct Step {
    std::string key;
    std::optional<std::size_t> item;
  };

  Setting& node() const;
  std::string path_of(std::string_view key) const;
  Options child(Step step) const;
  [[noreturn]] void reject_missing(std::string_view key) const;

  Setting* root_;
  std::vector<Step> steps_;
  std::string path_;
};

}  // namespace voxwarp
