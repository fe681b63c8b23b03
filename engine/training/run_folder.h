#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "engine/checkpoint/checkpoint.h"
#include "voxwarp/training.h"

namespace voxwarp {

/// The names in <log_dir>/<exp_name>/.
struct RunFolder {
  std::filesystem::path path;

  SaveFolder saves() const { return {path / "save"}; }
  std::filesystem::path config() const { return path / "config.yaml"; }
  std::filesystem::path metrics() const { return path / "metrics.csv"; }
  std::filesystem::path comparison() const { return path / "comparison.csv"; }
  std::filesystem::path log() const { return path / "log.txt"; }
  std::filesystem::path report() const { return path / "report.html"; }
  std::filesystem::path file_list() const { return path / "files.txt"; }

  std::filesystem::path checksums() const { return path / "checksums.txt"; }

  std::filesystem::path held_out() const { return path / "held_out.txt"; }
  bool holds_a_run() const;
};

// A run's metrics.csv.

/// Nothing if it is missing, or not as write_metrics() left it.
std::optional<std::vector<MetricsRow>> parse_metrics(const std::filesystem::path& path);

/// The rows of the first `epochs` epochs; none if there is no file. One that is not as
/// write_metrics() left it is moved aside, with a warning.
std::vector<MetricsRow> read_metrics(const std::filesystem::path& path, int epochs);

/// Has a column for each of `metric_names` that some row holds, and then for any others. Returns
/// those.
std::vector<std::string> write_metrics(const std::filesystem::path& path,
                                       const std::vector<MetricsRow>& rows,
                                       const std::vector<std::string>& metric_names);

/// False if the file has to be written whole instead, as when `columns` lack one.
bool append_metrics(const std::filesystem::path& path, const std::vector<MetricsRow>& rows,
                    const std::vector<std::string>& columns);

}  // namespace voxwarp
