#pragma once

#include "engine/groups/series.h"

namespace voxwarp {

/// The plots of the motion, and the frame that had moved most beside the mean.
void write_series_report(const std::filesystem::path& path, const SeriesSummary& series);

}  // namespace voxwarp
