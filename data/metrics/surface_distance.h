#pragma once

#include <array>
#include <vector>

namespace voxwarp {

/// The centres of a region's outermost voxels, in millimetres.
using Surface = std::vector<std::array<float, 3>>;

/// The 95th percentile of the distance from each point of `from` to the nearest of `to`,
/// interpolated between ranks as NumPy does. Neither may be empty.
double directed_hd95_mm(const Surface& from, const Surface& to);

}  // namespace voxwarp
