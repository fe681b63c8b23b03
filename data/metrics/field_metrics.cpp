#include "data/metrics/metrics.h"

#include <algorithm>
#include <vector>

#include "core/ops/resample_kernel.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

using kernels::vector_at;

constexpr double kSmallestDeterminant = 1e-9;

// With M the grid's map from voxels to millimetres, det(I + du/dx) = det(M + du/dvoxel) / det M.
class Differences {
 public:
  explicit Differences(const Image& lps_mm)
      : values_(lps_mm.values.data()),
        extent_(lps_mm.extent()),
        axes_(lps_mm.grid.voxel_to_lps.linear),
        inverse_voxel_volume_(1 / axes_.determinant()) {}

  /// A column of M + du/dvoxel, from the voxels that lie `before` and `after` the one at `offset`.
  Vec3 column(Index offset, int axis, int before, int after) const {
    const Index stride = extent_.stride(axis);
    const Vec3 change =
        vector_at(values_, offset + after * stride) - vector_at(values_, offset - before * stride);
    return axes_.columns[axis] + (before + after == 2 ? 0.5 : 1) * change;
  }

  double determinant(const Vec3& i, const Vec3& j, const Vec3& k) const {
    return inverse_voxel_volume_ * dot(i, cross(j, k));
  }

  bool folds_on_any_side(int at_i, int at_j, int at_k) const {
    const Index offset = extent_.offset(at_i, at_j, at_k);
    // A voxel with one neighbour has the same difference on both sides.
    const auto sides = [&](int axis, int at) {
      const int before = at > 0 ? 1 : 0;
      const int after = at + 1 < extent_[axis] ? 1 : 0;
      return std::array{column(offset, axis, before, after * (1 - before)),
                        column(offset, axis, before * (1 - after), after)};
    };
    const std::array<std::array<Vec3, 2>, 3> columns = {sides(0, at_i), sides(1, at_j),
                                                        sides(2, at_k)};
    double lowest = 1;
    for (const Vec3& k : columns[2]) {
      for (const Vec3& j : columns[1]) {
        for (const Vec3& i : columns[0]) lowest = std::min(lowest, determinant(i, j, k));
      }
    }
    return lowest <= 0;
  }

  double central_determinant(int i, int j, int k) const {
    const auto central = [&](int axis, int at) {
      return column(extent_.offset(i, j, k), axis, at > 0 ? 1 : 0, at + 1 < extent_[axis] ? 1 : 0);
    };
    return determinant(central(0, i), central(1, j), central(2, k));
  }

 private:
  const float* values_;
  Extent extent_;
  Matrix3 axes_;
  double inverse_voxel_volume_;
};

/// Adds up the terms of `term(i, j, k)` in an order that does not depend on the number of threads.
template <class Term>
auto sum_over(Extent extent, const Term& term) {
  using Terms = decltype(term(0, 0, 0));
  const auto add = [](Terms& sum, const Terms& terms) {
    for (std::size_t n = 0; n < sum.size(); ++n) sum[n] += terms[n];
  };
  std::vector<Terms> rows(Index{extent.j} * extent.k);
  for_each_row(extent, [&](int j, int k) {
    Terms row{};
    for (int i = 0; i < extent.i; ++i) add(row, term(i, j, k));
    rows[Index{k} * extent.j + j] = row;
  });
  Terms total{};
  for (const Terms& row : rows) add(total, row);
  return total;
}

}  // namespace

Image jacobian_determinants(const Image& lps_mm) {
  const Differences differences(lps_mm);
  Image determinants = Image::filled(lps_mm.grid);
  for_each_row(lps_mm.extent(), [&](int j, int k) {
    for (int i = 0; i < lps_mm.extent().i; ++i) {
      determinants.at(i, j, k) = static_cast<float>(differences.central_determinant(i, j, k));
    }
  });
  return determinants;
}

FieldRegularity measure_regularity(const Image& lps_mm) {
  Extent interior = lps_mm.extent();
  Extent border;
  for (int axis = 0; axis < 3; ++axis) {
    border[axis] = interior[axis] > 2 ? 1 : 0;
    interior[axis] -= 2 * border[axis];
  }
  const Differences differences(lps_mm);
  const auto [folded, folded_strict, logs,
              squared_logs] = sum_over(interior, [&](int i, int j, int k) {
    const Extent at{i + border.i, j + border.j, k + border.k};
    const double determinant = differences.central_determinant(at.i, at.j, at.k);
    const double log = std::log(std::max(determinant, kSmallestDeterminant));
    return std::array{determinant <= 0 ? 1.0 : 0.0,
                      differences.folds_on_any_side(at.i, at.j, at.k) ? 1.0 : 0.0, log, log * log};
  });
  const auto count = static_cast<double>(interior.voxels());
  const double variance = squared_logs / count - squared(logs / count);
  return {100 * (folded / count), 100 * (folded_strict / count),
          std::sqrt(std::max(variance, 0.0))};
}

double inverse_residual_voxels(const Image& field, const Image& inverse) {
  const kernels::FieldLink back{inverse.values.data(), inverse.extent(), false,
                                inverse.grid.voxel_to_lps};
  const Affine lps_to_inverse = inverse.grid.lps_to_voxel();
  const Affine lps_to_field = field.grid.lps_to_voxel();
  const auto [distance, count] = sum_over(field.extent(), [&](int i, int j, int k) {
    const Vec3 voxel = Vec3::of(i, j, k);
    const Vec3 landed =
        lps_to_inverse(field.grid.voxel_to_lps(voxel) +
                       vector_at(field.values.data(), field.extent().offset(i, j, k)));
    if (!inverse.grid.contains_voxel(landed)) return std::array{0.0, 0.0};
    return std::array{length(lps_to_field(back(landed)) - voxel), 1.0};
  });
  return distance / count;
}

}  // namespace voxwarp
