// A run's metrics.csv.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "engine/metrics/metric_sums.h"

namespace voxwarp {

struct MetricsRow {
  /// From 1.
  int epoch = 0;
  /// Taken by the end of the epoch.
  std::int64_t step = 0;
  /// "train" or "valid".
  std::string split;
  double seconds = 0;
  Metrics metrics;
};

/// The rows of the first `epochs` epochs; none if there is no file. One that is not as
/// write_metrics() left it is moved aside, with a warning.
std::vector<MetricsRow> read_metrics(const std::filesystem::path& path, int epochs);

/// Has a column for each of `metric_names` that some row holds, and then for any others.
void write_metrics(const std::filesystem::path& path, const std::vector<MetricsRow>& rows,
                   const std::vector<std::string>& metric_names);

}  // namespace voxwarp
