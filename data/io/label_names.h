#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "voxwarp/image.h"

namespace voxwarp {

using LabelNames = std::map<LabelId, std::string>;

/// From FreeSurfer's colour table, ITK-SNAP's label descriptions, or a CSV of ids and names.
LabelNames read_label_names(const std::filesystem::path& path);

/// Empty if it has none.
inline std::string name_of_label(const LabelNames& names, LabelId id) {
  return names.contains(id) ? names.at(id) : "";
}

}  // namespace voxwarp
