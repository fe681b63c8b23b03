#pragma once

#include <set>
#include <string>

#include "engine/prediction/plan.h"

namespace voxwarp {

/// Gathers the pairs' records into the tables, the report and the closing lines of the log. Returns
/// whether every pair is complete. Tables that no new result has outdated are kept if any pair
/// `failed`.
bool summarise_prediction(const PredictionPlan& plan, const std::string& method_description,
                          const std::set<const PairTask*>& failed);

}  // namespace voxwarp
