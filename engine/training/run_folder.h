#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/checkpoint/checkpoint_search.h"

namespace voxwarp {

/// The names in <log_dir>/<exp_name>/.
struct RunFolder {
  std::filesystem::path path;

  SaveFolder saves() const { return {path / "save"}; }
  std::filesystem::path config() const { return path / "config.yaml"; }
  std::filesystem::path metrics() const { return path / "metrics.csv"; }
  std::filesystem::path log() const { return path / "log.txt"; }
  std::filesystem::path report() const { return path / "report.html"; }
  std::filesystem::path file_list() const { return path / "files.txt"; }

  bool holds_a_run() const;
};

/// Stores the run's list of data files, after a warning if it differs from the one stored before.
void record_file_list(const RunFolder& folder, std::vector<std::string> files);

}  // namespace voxwarp
