#pragma once

#include <string>

#include "voxwarp/registration.h"

namespace voxwarp {

/// Whether it shows that two scans hold the same anatomy, in about the same place.
bool shows_correspondence(const Evidence& evidence);

/// "ok", or "doubtful: " or "failed: " and the doubts.
std::string verdict_on(const Scores& scores);

/// What to try about the first of the doubts, if there are any.
std::string advice_on(const Scores& scores);

}  // namespace voxwarp
