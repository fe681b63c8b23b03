#include "engine/metrics/metric_table.h"

#include <algorithm>

namespace voxwarp {

std::string Metric::name_before() const {
  // A unit stays at the end.
  return std::string(name).insert(std::min(name.find("_mm"), name.size()), "_before");
}

const Metric& metric_logged_as(std::string_view column) {
  const auto found = std::ranges::find(kMetrics, column, &Metric::logged_as);
  return found == kMetrics.end() ? kLoss : *found;
}

}  // namespace voxwarp
