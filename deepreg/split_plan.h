// DeepReg's way to say what predict works on: a split of the config's dataset.
#pragma once

#include "data/dataset/dataset_options.h"
#include "engine/prediction/plan.h"

namespace voxwarp {

/// A split's `pairs` takes precedence over its `dir`, but not over a `dir` that was given later.
void prefer_later_folders(const Setting& earlier, Setting& later);

/// Gives `plan` the split's pairs. Returns the preprocessing, in which the split settles what the
/// options leave open.
Preprocessing plan_split(SplitName name, const DatasetOptions& options, int threads,
                         PredictionPlan& plan);

}  // namespace voxwarp
