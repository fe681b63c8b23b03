#include "engine/metrics/summary_statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace voxwarp {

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

double Statistics::quantile(double share) const {
  if (sorted_.empty()) return NAN;
  const double rank = share * (count() - 1);
  const int below = static_cast<int>(rank);
  return std::lerp(sorted_[below], sorted_[std::min(below + 1, count() - 1)], rank - below);
}

}  // namespace voxwarp
