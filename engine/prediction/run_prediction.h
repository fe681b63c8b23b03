#pragma once

#include "core/parallel/job.h"
#include "engine/prediction/observer.h"

namespace voxwarp {

/// Spreads the plan's pairs over the job's replicas, and then writes the tables. Several processes
/// must see the same folder, which the one that writes has locked; the others get an empty outcome.
/// A pair that fails is reported to the observers, and the rest go on.
PredictionOutcome run_prediction(const PredictionPlan& plan, const RegistrationMethod& method,
                                 Job& job, const PredictionObservers& observers);

}  // namespace voxwarp
