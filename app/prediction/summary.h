#pragma once

#include <string>

#include "app/prediction/plan.h"

namespace voxwarp {

/// Gathers the pairs' records into the tables, the report and the closing lines of the log. Returns
/// whether every pair has one.
bool summarise_prediction(const PredictionPlan& plan, const std::string& method_description);

}  // namespace voxwarp
