#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "data/geometry/grid.h"

namespace voxwarp {

/// The anatomical direction in which each voxel index grows, as nibabel names it: in RAS, i grows
/// to the right, j to the front and k upward.
struct Orientation {
  /// The LPS axis that each of i, j and k runs along, and whether it runs against it.
  std::array<int, 3> lps_axis = {0, 1, 2};
  std::array<bool, 3> reversed = {};

  bool operator==(const Orientation&) const = default;
};

/// From three letters in either case; nothing unless they name three different axes.
std::optional<Orientation> parse_orientation(std::string_view letters);
std::string to_string(const Orientation& orientation);

/// The closest one, for an oblique grid. It does not depend on the order of the grid's axes.
Orientation orientation_of(const Grid& grid);

/// The same voxels, with axes permuted and flipped to have `orientation`.
Grid reoriented(const Grid& grid, const Orientation& orientation);

}  // namespace voxwarp
