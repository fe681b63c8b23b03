#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/training/metrics_file.h"

namespace voxwarp {

struct RunReport {
  std::string name;
  /// YAML.
  std::string config;
  /// One line on the build and the devices.
  std::string hardware;
  int planned_epochs = 0;
  int pairs_per_epoch = 0;
  std::vector<MetricsRow> rows;
  /// From pair_views_json(), with a title that says which pair it is; empty for no pictures.
  std::string views_json;
  std::string views_title;
};

/// Until the last epoch has its rows, a browser that shows the page reads it again now and then.
void write_run_report(const std::filesystem::path& path, const RunReport& report);

}  // namespace voxwarp
