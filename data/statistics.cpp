#include "data/statistics.h"

#include <cmath>

namespace voxwarp {

PercentileBracket bracket_percentile(std::vector<float>& values, double percent) {
  const double rank = percent / 100 * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::ranges::nth_element(values, below);
  const auto above = below + 1 == values.end() ? below : std::min_element(below + 1, values.end());
  return {*below, *above, rank - std::floor(rank)};
}

double to_significant_digits(double value, int digits) {
  if (value == 0) return 0;
  const double exponent = digits - 1 - std::floor(std::log10(std::abs(value)));
  const double scale = std::pow(10, std::abs(exponent));
  return exponent >= 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

}  // namespace voxwarp
