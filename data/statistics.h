#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace voxwarp {

/// A percentile lies `weight` of the way from one value to the next larger, as in NumPy.
struct PercentileBracket {
  float below = 0;
  float above = 0;
  double weight = 0;
};

/// `values` must not be empty.
PercentileBracket bracket_percentile(const std::vector<float>& values, double percent);

/// The median of `measure(item)`; the lower of the middle two if they are even in number.
template <class Item, class Measure>
double median_of(const std::vector<Item>& items, const Measure& measure) {
  std::vector<double> values(items.size());
  std::ranges::transform(items, values.begin(), measure);
  std::ranges::sort(values);
  return values.at((values.size() - 1) / 2);
}

/// For figures that are measured and then written into a config.
double to_significant_digits(double value, int digits);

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
  /// Half the width of the mean's 95% confidence interval, by Student's t.
  double margin_of_error() const;
  /// From 0 (the least) to 1 (the greatest), interpolated linearly.
  double quantile(double share) const;

 private:
  std::vector<double> sorted_;
};

}  // namespace voxwarp
