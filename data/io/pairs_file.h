#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "data/scan.h"

namespace voxwarp {

struct PairFiles {
  /// The row's id, which is unique and safe as a folder name; or pair_<n> for row n, from 0.
  std::string id;
  ScanFiles moving;
  ScanFiles fixed;
};

/// Reads a CSV with columns fixed and moving, and optionally id and {fixed,moving}_{label,mask,
/// points}. Paths are relative to the CSV. The files that it names are not opened.
std::vector<PairFiles> read_pairs(const std::filesystem::path& path);

}  // namespace voxwarp
