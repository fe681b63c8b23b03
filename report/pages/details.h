// The tables beside the viewer.
#pragma once

#include "engine/prediction/prediction.h"

namespace voxwarp {

/// Nothing for a result that is sound.
std::string doubts_html(const Scores& scores);
/// Those, and what to do about them.
std::string verdict_html(const Scores& scores);

/// Each stage, and what it gained by the best measure that the pair has.
std::string stages_html(const std::vector<StageRecord>& stages);

std::string structures_html(const Scores& scores, const LabelNames& names);

}  // namespace voxwarp
