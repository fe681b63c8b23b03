// The three tables that DeepReg's predict writes.
#pragma once

#include <array>
#include <filesystem>
#include <string_view>
#include <vector>

#include "engine/metrics/metric_table.h"
#include "voxwarp/registration.h"

namespace voxwarp {

constexpr std::array<std::string_view, 3> kDeepRegTables = {
    "metrics.csv", "metrics_stats_per_label.csv", "metrics_stats_overall.csv"};

/// DeepReg's name for a metric, which it measures on the network's grid.
struct DeepRegColumn {
  std::string_view name;
  const Metric& metric;
};
inline constexpr std::array<DeepRegColumn, 3> kDeepRegColumns{
    {{"image_ssd", metric_named("mean_squared_difference")},
     {"label_binary_dice", metric_named("dice")},
     {"label_tre", metric_named("centroid_distance_voxels")}}};

struct DeepRegPair {
  std::vector<int> indices;
  /// By those names, with `label_index`, which is -1 for a pair without labels.
  std::vector<Metrics> rows;
};

void write_deepreg_tables(const std::filesystem::path& folder,
                          const std::vector<DeepRegPair>& pairs);

}  // namespace voxwarp
