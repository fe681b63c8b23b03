#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/prediction/pair_record.h"
#include "report/pages/html.h"

namespace voxwarp {

struct PredictionReport {
  std::string method_description;
  std::vector<PairRecord> pairs;
  /// For each pair, a file that holds what pair_views_json() gave.
  std::vector<std::filesystem::path> views_files;
  /// Their causes are left to the log, because they name files.
  std::vector<std::string> failed_ids;
};

/// The means over all the pairs, for the figures that any of them has.
std::vector<Headline> prediction_headlines(const std::vector<PairRecord>& pairs);

/// The page names no file. Its table starts with the worst pair, and the worst 500 have pictures.
void write_prediction_report(const std::filesystem::path& path, const PredictionReport& report);

}  // namespace voxwarp
