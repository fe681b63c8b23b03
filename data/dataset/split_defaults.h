// Fills in what the config leaves open from a split that has been read.
#pragma once

#include "data/dataset/survey.h"

namespace voxwarp {

/// Sets the orientation and the spacing if they are open. The training split always sets the
/// training ranges, since a config may have come from a run on other data.
void settle_geometry(const SplitSurvey& split, const SplitOptions& options, Preprocessing& into);

/// Sets the kind of label and the ids if they are open, and else checks the split's labels by them.
void settle_labels(const SplitSurvey& split, Preprocessing& into, Problems& problems);

}  // namespace voxwarp
