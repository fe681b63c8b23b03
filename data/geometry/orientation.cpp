#include "data/geometry/orientation.h"

#include <algorithm>
#include <cctype>
#include <tuple>

namespace voxwarp {
namespace {

// For each LPS axis, the letter along it and then the letter against it.
constexpr std::string_view kLetters = "LRPASI";

}  // namespace

std::optional<Orientation> parse_orientation(std::string_view letters) {
  if (letters.size() != 3) return {};
  Orientation orientation;
  for (int axis = 0; axis < 3; ++axis) {
    const auto letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letters[axis])));
    const std::size_t position = kLetters.find(letter);
    if (position == std::string_view::npos) return {};
    orientation.lps_axis[axis] = static_cast<int>(position / 2);
    orientation.reversed[axis] = position % 2 == 1;
  }
  if (!std::ranges::is_permutation(orientation.lps_axis, Orientation{}.lps_axis)) return {};
  return orientation;
}

std::string to_string(const Orientation& orientation) {
  std::string letters;
  for (int axis = 0; axis < 3; ++axis) {
    letters += kLetters[2 * orientation.lps_axis[axis] + (orientation.reversed[axis] ? 1 : 0)];
  }
  return letters;
}

Orientation orientation_of(const Grid& grid) {
  const auto& columns = grid.voxel_to_lps.linear.columns;
  // Rounded, so that a grid at exactly 45 degrees is a tie however it was saved.
  const auto cosine = [&](int axis, int lps_axis) {
    return std::lround(1e5 * columns[axis][lps_axis] / length(columns[axis]));
  };
  // The sum of the cosines decides. Ties go by the directions, which belong to no order of axes.
  const auto merit = [&](const std::array<int, 3>& lps_axes) {
    long sum = 0;
    std::array<std::array<long, 3>, 3> directions{};
    for (int axis = 0; axis < 3; ++axis) {
      const long along = cosine(axis, lps_axes[axis]);
      sum += std::abs(along);
      for (int other = 0; other < 3; ++other) {
        directions[lps_axes[axis]][other] = (along < 0 ? -1 : 1) * cosine(axis, other);
      }
    }
    return std::tuple(sum, directions);
  };

  Orientation best;
  for (auto lps_axes = best.lps_axis; std::ranges::next_permutation(lps_axes).found;) {
    if (merit(lps_axes) > merit(best.lps_axis)) best.lps_axis = lps_axes;
  }
  for (int axis = 0; axis < 3; ++axis) best.reversed[axis] = columns[axis][best.lps_axis[axis]] < 0;
  return best;
}

Grid reoriented(const Grid& grid, const Orientation& orientation) {
  const Orientation stored = orientation_of(grid);
  Extent extent;
  Affine new_to_stored;
  for (int axis = 0; axis < 3; ++axis) {
    const auto from = static_cast<int>(
        std::ranges::find(stored.lps_axis, orientation.lps_axis[axis]) - stored.lps_axis.begin());
    const bool flipped = stored.reversed[from] != orientation.reversed[axis];
    extent[axis] = grid.extent[from];
    new_to_stored.linear.columns[axis] = {};
    new_to_stored.linear.columns[axis][from] = flipped ? -1 : 1;
    new_to_stored.offset[from] = flipped ? extent[axis] - 1 : 0;
  }
  return {extent, grid.voxel_to_lps * new_to_stored};
}

}  // namespace voxwarp
