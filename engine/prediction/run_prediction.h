#pragma once

#include "core/parallel/job.h"
#include "engine/prediction/plan.h"
#include "engine/prediction/registration.h"

namespace voxwarp {

/// Spreads the plan's pairs over the job's replicas, and then writes the tables and the report.
/// Several processes must see the same output folder, which is locked against other runs. A pair
/// that fails is reported and the rest go on. Returns the exit status.
int run_prediction(const PredictionPlan& plan, const RegistrationMethod& method, Job& job);

}  // namespace voxwarp
