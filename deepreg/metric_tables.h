// The three tables that DeepReg's predict writes.
#pragma once

#include <array>
#include <filesystem>
#include <string_view>
#include <vector>

#include "engine/prediction/pair_result.h"

namespace voxwarp {

constexpr std::array<std::string_view, 3> kDeepRegTables = {
    "metrics.csv", "metrics_stats_per_label.csv", "metrics_stats_overall.csv"};

struct DeepRegPair {
  std::vector<int> indices;
  std::vector<DeepRegScore> scores;
};

void write_deepreg_tables(const std::filesystem::path& folder,
                          const std::vector<DeepRegPair>& pairs);

}  // namespace voxwarp
