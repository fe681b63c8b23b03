#pragma once

#include "core/parallel/job.h"
#include "engine/prediction/observer.h"

namespace voxwarp {

/// Locks the plan's folder, runs it with a progress bar and a report, and closes with the means.
/// `deepreg` writes the files of --split. Returns the exit status.
int predict_on_console(const PredictionPlan& plan, const RegistrationMethod& method, Job& job,
                       PredictionObserver* deepreg = nullptr);

}  // namespace voxwarp
