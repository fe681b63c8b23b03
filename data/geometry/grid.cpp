#include "data/geometry/grid.h"
#include "core/error.h"
#include "data/io/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <tuple>

namespace voxwarp {
namespace {

// A header's 32-bit floats leave right angles wrong by about 1e-7.
constexpr double kRightAngleTolerance = 2e-6;

Matrix3 directions_of(const Grid& grid) {
  Matrix3 directions = grid.voxel_to_lps.linear;
  for (Vec3& column : directions.columns) column = (1 / length(column)) * column;
  return directions;
}

Grid centred_like(const Grid& model, Extent extent, const Matrix3& linear) {
  Grid grid{extent, {linear, {}}, model.file_axes, model.world, model.pixdim_ratio};
  grid.voxel_to_lps.offset = model.centre_lps() - grid.centre_lps();
  return grid;
}

// For each LPS axis, the letter along it and then the letter against it.
constexpr std::string_view kLetters = "LRPASI";

}  // namespace

Matrix3 Matrix3::rotation(const Vec3& axis, double radians) {
  const Vec3 unit = (1 / length(axis)) * axis;
  Matrix3 turned;
  for (Vec3& v : turned.columns) {
    v = std::cos(radians) * v + std::sin(radians) * cross(unit, v) +
        (1 - std::cos(radians)) * dot(unit, v) * unit;
  }
  return turned;
}

Matrix3 Matrix3::transposed() const {
  const auto& [a, b, c] = columns;
  return {{{{a.x, b.x, c.x}, {a.y, b.y, c.y}, {a.z, b.z, c.z}}}};
}

Matrix3 Matrix3::inverse() const {
  const auto& [a, b, c] = columns;
  const double scale = 1 / determinant();
  return Matrix3{{scale * cross(b, c), scale * cross(c, a), scale * cross(a, b)}}.transposed();
}

Affine Affine::inverse() const {
  const Matrix3 back = linear.inverse();
  return {back, -1 * (back * offset)};
}

Vec3 Grid::spacing_mm() const {
  const auto& [i, j, k] = voxel_to_lps.linear.columns;
  return {length(i), length(j), length(k)};
}

bool same_grid(const Grid& a, const Grid& b, double tolerance_voxels) {
  if (a.extent != b.extent) return false;
  const Affine a_to_b = b.lps_to_voxel() * a.voxel_to_lps;
  for (int corner = 0; corner < 8; ++corner) {
    Vec3 at;
    for (int axis = 0; axis < 3; ++axis) at[axis] = (corner >> axis & 1) * (a.extent[axis] - 1);
    if (!(length(a_to_b(at) - at) <= tolerance_voxels)) return false;
  }
  return true;
}

bool is_orthogonal(const Grid& grid) {
  const auto [i, j, k] = directions_of(grid).columns;
  return std::max({std::abs(dot(i, j)), std::abs(dot(j, k)), std::abs(dot(k, i))}) <=
         kRightAngleTolerance;
}

// The orthogonal factor of the polar decomposition, by Newton's iteration Q <- (Q + Q^-T) / 2.
Matrix3 orthogonal_factor(Matrix3 matrix) {
  constexpr int kIterations = 40;
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    const Matrix3 twin = matrix.inverse().transposed();
    for (int axis = 0; axis < 3; ++axis) {
      matrix.columns[axis] = 0.5 * (matrix.columns[axis] + twin.columns[axis]);
    }
  }
  return matrix;
}

void note_nifti_header(Grid& grid, int code, const Vec3& pixdim_mm) {
  constexpr double kRounding = 1e-5;
  if (code > 0 && code <= static_cast<int>(World::other_template))
    grid.world = static_cast<World>(code);
  for (int axis = 0; axis < 3; ++axis) {
    const double ratio = pixdim_mm[axis] / grid.spacing_mm()[axis];
    grid.pixdim_ratio[axis] = std::isnormal(ratio) && std::abs(ratio - 1) > kRounding ? ratio : 1;
  }
}

double volume_mm3(const Grid& grid) {
  return std::abs(grid.voxel_to_lps.linear.determinant()) *
         static_cast<double>(grid.extent.voxels());
}

std::optional<int> thin_axis(const Grid& grid) {
  constexpr int kMostSlices = 3;
  for (int axis = 0; axis < 3; ++axis) {
    const int others = std::min(grid.extent[(axis + 1) % 3], grid.extent[(axis + 2) % 3]);
    if (grid.extent[axis] <= kMostSlices && grid.extent[axis] < others) return axis;
  }
  return std::nullopt;
}

Vec3 slice_normal(const Grid& grid, int axis) {
  const auto& columns = grid.voxel_to_lps.linear.columns;
  const Vec3 across = cross(columns[(axis + 1) % 3], columns[(axis + 2) % 3]);
  return (1 / length(across)) * across;
}

Grid nearest_orthogonal(const Grid& grid) {
  if (is_orthogonal(grid)) return grid;
  return centred_like(
      grid, grid.extent,
      orthogonal_factor(directions_of(grid)) * Matrix3::diagonal(grid.spacing_mm()));
}

Grid resized(const Grid& grid, Extent extent) {
  Vec3 ratio;
  for (int axis = 0; axis < 3; ++axis) {
    ratio[axis] = static_cast<double>(grid.extent[axis]) / extent[axis];
  }
  return {extent,
          grid.voxel_to_lps * Affine{Matrix3::diagonal(ratio), 0.5 * (ratio - Vec3::all(1))}};
}

Grid with_spacing(const Grid& grid, const Vec3& spacing_mm) {
  Grid other = grid;
  other.pixdim_ratio = Vec3::all(1);
  for (int axis = 0; axis < 3; ++axis) {
    if (grid.extent[axis] == 1) continue;
    const double ratio = spacing_mm[axis] / grid.spacing_mm()[axis];
    const double voxels = std::max(std::round(grid.extent[axis] / ratio), 1.0);
    if (voxels > kLongestAxis) {
      throw InputError("a spacing of {} mm gives {:.0f} voxels along an axis, and the limit is {}",
                       spacing_mm[axis], voxels, kLongestAxis);
    }
    other.extent[axis] = static_cast<int>(voxels);
    other.voxel_to_lps.linear.columns[axis] = ratio * grid.voxel_to_lps.linear.columns[axis];
  }
  other.voxel_to_lps.offset = other.voxel_to_lps.offset + grid.centre_lps() - other.centre_lps();
  return other;
}

Grid coarsened(const Grid& grid, int most) {
  const Extent extent = grid.extent;
  return resized(grid,
                 {std::min(extent.i, most), std::min(extent.j, most), std::min(extent.k, most)});
}

std::string to_string(const Grid& grid) {
  const Vec3 spacing = grid.spacing_mm();
  return fmt::format("{} voxels of {:.4g} x {:.4g} x {:.4g} mm, {}", to_string(grid.extent),
                     spacing.x, spacing.y, spacing.z, to_string(orientation_of(grid)));
}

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

std::optional<int> thick_axis(const Vec3& spacing_mm) {
  for (int axis = 0; axis < 3; ++axis) {
    if (spacing_mm[axis] > 2 * std::max(spacing_mm[(axis + 1) % 3], spacing_mm[(axis + 2) % 3]))
      return axis;
  }
  return std::nullopt;
}

Grid reoriented(const Grid& grid, const Orientation& orientation, std::optional<int> slice_axis) {
  constexpr double kLeastCosine = 0.34;
  const Grid closest = reoriented(grid, orientation);
  const std::optional<int> thick = thick_axis(closest.spacing_mm());
  if (!slice_axis || !thick || thick == slice_axis) return closest;
  const int wanted = *slice_axis;
  const double cosine = directions_of(closest).columns[*thick][orientation.lps_axis[wanted]] *
                        (orientation.reversed[wanted] ? -1 : 1);
  if (std::abs(cosine) < kLeastCosine) return closest;
  Extent extent = closest.extent;
  std::swap(extent[wanted], extent[*thick]);
  Matrix3 turned = closest.voxel_to_lps.linear;
  const double sign = cosine > 0 ? 1 : -1;
  turned.columns[wanted] = sign * closest.voxel_to_lps.linear.columns[*thick];
  turned.columns[*thick] = -sign * closest.voxel_to_lps.linear.columns[wanted];
  return centred_like(closest, extent, turned);
}

}  // namespace voxwarp
