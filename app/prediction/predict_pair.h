#pragma once

#include "app/prediction/pair_result.h"
#include "app/prediction/plan.h"
#include "app/prediction/registration.h"

namespace voxwarp {

/// Reads, registers and scores one pair of `plan`, and writes all its files but the record.
PairResult predict_pair(const PredictionPlan& plan, const PairTask& task,
                        const Registrar& registrar, Device& device);

}  // namespace voxwarp
