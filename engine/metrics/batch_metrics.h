// The metrics that training measures on the device, beside its losses.
#pragma once

#include "models/objective.h"

namespace voxwarp {

/// The columns of a run's metrics.csv that `objective` and measure_batch() can give, in order.
std::vector<std::string> logged_columns(const Objective& objective);

/// Leaves out those whose inputs the batch or the prediction lacks.
std::vector<BatchMetric> measure_batch(LossInputs& inputs);

}  // namespace voxwarp
