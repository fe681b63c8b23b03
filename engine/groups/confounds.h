// confounds.tsv: what a series' analysis regresses out, under the names that fMRIPrep uses.
#pragma once

#include "engine/groups/series.h"

namespace voxwarp {

/// A value for each frame, or NaN where there is none.
struct Confound {
  std::string name;
  std::vector<double> values;
};

/// The signal is measured in `mask`, or else where `mean` is brighter than its average. Both lie on
/// the grid of the series, which has been corrected.
std::vector<Confound> confounds_of(const Image& series, const Image& mean,
                                   const std::optional<Image>& mask,
                                   const std::vector<CorrectedFrame>& frames);

void write_confounds(const std::filesystem::path& path, const std::vector<Confound>& confounds);

}  // namespace voxwarp
