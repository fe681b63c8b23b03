// What `voxwarp compare` writes.
#pragma once

#include "engine/training/comparison.h"

namespace voxwarp {

constexpr std::string_view kComparisonFile = "compare.csv";

/// "+0.012 (+0.004 to +0.020)": the mean difference and its 95% confidence interval.
std::string difference_text(const RunFigure& figure);

/// Writes compare.csv and report.html.
void write_comparison(const std::filesystem::path& folder, const std::vector<ComparedRun>& runs);

}  // namespace voxwarp
