// A table of pairs or scans, and the viewer that shows the one that is chosen.
#pragma once

#include "engine/metrics/metric_table.h"
#include "engine/prediction/prediction.h"
#include "report/pages/scene.h"

namespace voxwarp {

/// Where a task's folder keeps its scene, at each Detail.
Paths scene_files(const std::filesystem::path& folder);
void save_scene(const Scene& scene, PairOutput& output);

struct Exhibit {
  const PairRecord* record;
  /// Holds its scene_files().
  std::filesystem::path folder;
  /// HTML, for beside the pictures.
  std::string details;
};

/// The doubtful ones come first, and among those and the rest the worst by the first of the
/// `metrics`. So many have pictures as keep the page quick to open, and the very first have every
/// slice. `noun` heads the column of their names.
std::string gallery_html(std::vector<Exhibit> exhibits, const std::vector<Metric>& metrics,
                         std::string_view noun);

/// Of those that an error has stopped. Their causes are left to the log, because they name files.
std::string failures_html(const std::vector<std::string>& ids);

}  // namespace voxwarp
