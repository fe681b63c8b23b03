#include "data/statistics.h"

#include <itkTDistribution.h>

#include <cmath>
#include <numeric>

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

Statistics::Statistics(std::vector<double> values) : sorted_(std::move(values)) {
  std::erase_if(sorted_, [](double value) { return std::isnan(value); });
  std::sort(sorted_.begin(), sorted_.end());
}

double Statistics::mean() const {
  return sorted_.empty() ? NAN : std::accumulate(sorted_.begin(), sorted_.end(), 0.0) / count();
}

double Statistics::standard_deviation() const {
  if (count() < 2) return NAN;
  const double centre = mean();
  double squares = 0;
  for (const double value : sorted_) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / (count() - 1));
}

double Statistics::margin_of_error() const {
  if (count() < 2) return NAN;
  return itk::Statistics::TDistribution::InverseCDF(0.975, count() - 1) * standard_deviation() /
         std::sqrt(count());
}

double Statistics::quantile(double share) const {
  if (sorted_.empty()) return NAN;
  const double rank = share * (count() - 1);
  const int below = static_cast<int>(rank);
  return std::lerp(sorted_[below], sorted_[std::min(below + 1, count() - 1)], rank - below);
}

}  // namespace voxwarp
