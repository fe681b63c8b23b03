#include "models/layers/layers.h"

#include <algorithm>
#include <cmath>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"

namespace voxwarp {
namespace {

double cubic_b_spline(double x) {
  const double outer = std::max(0.0, 2 - std::abs(x));
  const double inner = std::max(0.0, 1 - std::abs(x));
  return (outer * outer * outer - 4 * inner * inner * inner) / 6;
}

int points_along(int size, int spacing) { return (size + spacing - 1) / spacing + 3; }

/// The blur has sigma 0.44 spacings, and ceil(3 sigma) taps in all, made odd.
AxisMatrix to_points(int size, int spacing) {
  const double sigma = 0.44 * spacing;
  const int reach = static_cast<int>(std::ceil(3 * sigma)) / 2;
  return AxisMatrix::linear_resize(size, points_along(size, spacing)) *
         AxisMatrix::filter(size, gaussian_taps(sigma, reach));
}

/// Point p lies at p - 1 spacings, and voxel x at x + 0.5.
AxisMatrix from_points(int size, int spacing) {
  AxisMatrix matrix(size, points_along(size, spacing));
  for (int x = 0; x < size; ++x) {
    for (int point = 0; point < matrix.columns(); ++point) {
      matrix(x, point) = cubic_b_spline((x + 0.5) / spacing - (point - 1));
    }
  }
  return matrix;
}

}  // namespace

Tensor through_control_points(const Tensor& field, Extent spacing) {
  const Extent extent = field.extent();
  const Tensor points = map_axes(field, "to points every " + to_string(spacing),
                                 [&](int axis) { return to_points(extent[axis], spacing[axis]); });
  return map_axes(points, "splines every " + to_string(spacing) + " to " + to_string(extent),
                  [&](int axis) { return from_points(extent[axis], spacing[axis]); });
}

Tensor in_plane(const Tensor& field, Extent grid) {
  if (grid.i > 1 && grid.j > 1 && grid.k > 1) return field;
  const auto moves = [](int voxels) { return voxels > 1 ? 1.0F : 0.0F; };
  return scale_components(field, {moves(grid.i), moves(grid.j), moves(grid.k)});
}

}  // namespace voxwarp
