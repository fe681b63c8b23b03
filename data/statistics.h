#pragma once

#include <algorithm>
#include <vector>

namespace voxwarp {

/// A percentile lies `weight` of the way from one value to the next larger, as in NumPy.
struct PercentileBracket {
  float below = 0;
  float above = 0;
  double weight = 0;
};

/// Reorders `values`, which must not be empty.
PercentileBracket bracket_percentile(std::vector<float>& values, double percent);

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

}  // namespace voxwarp
