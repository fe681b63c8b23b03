#include "data/statistics.h"

#include <itkTDistribution.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace voxwarp {

namespace {

/// The first 16 bits of a float, in the order of the numbers.
std::size_t bucket_of(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return (bits >> 16) ^ (bits >> 31 != 0 ? 0xFFFF : 0x8000);
}

/// The values that share a bucket with those of this rank and the next, and that rank among them.
/// A count has no branches, so this takes a fifth of the time that selecting among them all does.
std::pair<std::vector<float>, std::size_t> values_near(const std::vector<float>& values,
                                                       std::size_t rank) {
  std::vector<std::size_t> counts(std::size_t{1} << 16);
  for (const float value : values) ++counts[bucket_of(value)];
  std::size_t first = 0;
  for (; rank >= counts[first]; ++first) rank -= counts[first];
  std::size_t last = first;
  std::size_t count = counts[first];
  while (count <= rank + 1 && last + 1 < counts.size()) count += counts[++last];
  std::vector<float> near;
  near.reserve(count);
  std::ranges::copy_if(values, std::back_inserter(near),
                       [&](float value) { return bucket_of(value) - first <= last - first; });
  return {std::move(near), rank};
}

}  // namespace

PercentileBracket bracket_percentile(const std::vector<float>& values, double percent) {
  constexpr std::size_t kFewestCounted = 20'000;
  const double rank = percent / 100 * static_cast<double>(values.size() - 1);
  const auto whole = static_cast<std::size_t>(rank);
  auto [near, place] =
      values.size() < kFewestCounted ? std::pair(values, whole) : values_near(values, whole);
  const auto below = near.begin() + static_cast<std::ptrdiff_t>(place);
  std::ranges::nth_element(near, below);
  const auto above = below + 1 == near.end() ? below : std::min_element(below + 1, near.end());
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
