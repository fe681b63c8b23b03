#pragma once

#include <functional>
#include <vector>

namespace voxwarp {

/// Describes a list of figures as pandas does. A NaN in the list is left out, and a statistic of
/// too few values is NaN.
class Statistics {
 public:
  explicit Statistics(std::vector<double> values);
  /// Of `value_of`, a member or a function, over `items`.
  template <class Item, class Value>
  static Statistics of(const std::vector<Item>& items, const Value& value_of) {
    std::vector<double> values;
    values.reserve(items.size());
    for (const Item& item : items) values.push_back(std::invoke(value_of, item));
    return Statistics(std::move(values));
  }

  int count() const { return static_cast<int>(sorted_.size()); }
  double mean() const;
  /// With n - 1 in the denominator.
  double standard_deviation() const;
  /// From 0 (the least) to 1 (the greatest), interpolated linearly.
  double quantile(double share) const;

 private:
  std::vector<double> sorted_;
};

}  // namespace voxwarp
