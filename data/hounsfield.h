#pragma once

namespace voxwarp {

/// `darkest` is an image's 0.5th percentile. Air is about -1000 in Hounsfield units, and no other
/// common modality is far below zero.
constexpr bool looks_like_ct(float darkest) { return darkest < -500; }

}  // namespace voxwarp
