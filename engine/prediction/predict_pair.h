#pragma once

#include "engine/prediction/plan.h"
#include "engine/prediction/registration.h"

namespace voxwarp {

/// Reads, registers and scores one pair of `plan`, and writes its files and then its record. If it
/// throws, the pair's earlier results stay as they were.
void predict_pair(const PredictionPlan& plan, const PairTask& task,
                  const std::string& method_digest, const Registrar& registrar, Device& device);

}  // namespace voxwarp
