#pragma once

#include "engine/prediction/observer.h"

namespace voxwarp {

/// One pair's way from files to files: it is read, registered, shown to the observers, warped and
/// scored, and all is written to `output`.
void predict_pair(const PredictionPlan& plan, const PairTask& task, const Registrar& registrar,
                  const PredictionObservers& observers, Device& device, PairOutput& output);

}  // namespace voxwarp
