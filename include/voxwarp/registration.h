#pragma once

#include <map>
#include <string>

namespace voxwarp {

/// Values by the names of their columns in metrics.csv. One that cannot be computed is absent.
using Metrics = std::map<std::string, double, std::less<>>;

}  // namespace voxwarp
