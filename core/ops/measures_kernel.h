// Measures of a finished registration, on whole scans. They run once a pair, in double precision.
#pragma once

#include "core/ops/resample_kernel.h"

namespace voxwarp::kernels {

/// Of a field in millimetres. With M the grid's map from voxels to millimetres,
/// det(I + du/dx) = det(M + du/dvoxel) / det M.
struct Determinants {
  const float* field;
  /// The columns of M.
  Vec3 along_i, along_j, along_k;
  double inverse_voxel_volume;
  Extent extent;

  static Determinants of(const float* field, Extent extent, const Matrix3& axes) {
    return {field,           axes.columns[0],        axes.columns[1],
            axes.columns[2], 1 / axes.determinant(), extent};
  }

  /// By central differences; one-sided on the border.
  VOXWARP_HD double central(Extent at) const {
    const auto along = [&](int axis) {
      return column(at, axis, at[axis] > 0 ? 1 : 0, at[axis] + 1 < extent[axis] ? 1 : 0);
    };
    return inverse_voxel_volume * dot(along(0), cross(along(1), along(2)));
  }

  /// The least of the eight by one-sided differences.
  VOXWARP_HD double least_on_any_side(Extent at) const {
    // A voxel with one neighbour has the same difference on both sides.
    const auto side = [&](int axis, bool is_ahead) {
      const int before = at[axis] > 0 ? 1 : 0;
      const int after = at[axis] + 1 < extent[axis] ? 1 : 0;
      return is_ahead ? column(at, axis, before * (1 - after), after)
                      : column(at, axis, before, after * (1 - before));
    };
    const Vec3 i[] = {side(0, false), side(0, true)};
    const Vec3 j[] = {side(1, false), side(1, true)};
    const Vec3 k[] = {side(2, false), side(2, true)};
    double least = HUGE_VAL;
    for (int face = 0; face < 4; ++face) {
      const Vec3 normal = inverse_voxel_volume * cross(j[face % 2], k[face / 2]);
      least = lesser(least, lesser(dot(i[0], normal), dot(i[1], normal)));
    }
    return least;
  }

 private:
  /// A column of M + du/dvoxel, from the voxels that lie `before` and `after` this one.
  VOXWARP_HD Vec3 column(Extent at, int axis, int before, int after) const {
    const Index offset = extent.offset(at.i, at.j, at.k);
    const Index stride = extent.stride(axis);
    const Vec3 change =
        vector_at(field, offset + after * stride) - vector_at(field, offset - before * stride);
    return (axis == 0   ? along_i
            : axis == 1 ? along_j
                        : along_k) +
           (before + after == 2 ? 0.5 : 1) * change;
  }
};

/// Over the voxels from `first` on: whether each folds by central differences, the log of its
/// determinant, which is first raised to 1e-9, and the square of that; then whether it is tissue,
/// and tissue that folds on any side.
struct SumRegularity {
  Determinants determinants;
  Extent first;
  /// Without it, all is tissue.
  const std::uint8_t* is_tissue = nullptr;

  VOXWARP_HD Sums<5, double> operator()(const Site& site) const {
    const Extent at{site.i + first.i, site.j + first.j, site.k + first.k};
    const double determinant = determinants.central(at);
    const double logarithm = log(greater(1e-9, determinant));
    const bool counts =
        is_tissue == nullptr || is_tissue[determinants.extent.offset(at.i, at.j, at.k)] != 0;
    return {{determinant <= 0 ? 1.0 : 0.0, logarithm, squared(logarithm), counts ? 1.0 : 0.0,
             counts && determinants.least_on_any_side(at) <= 0 ? 1.0 : 0.0}};
  }
};

/// Over points: the square of the distance to the nearest of those in its range. A GPU is quicker
/// to try them all than a CPU is to build a tree.
struct NearestSquares {
  struct alignas(16) Point {
    float x, y, z;
    /// Which of `ranges`.
    int range;
  };

  const Point* points;
  /// The beginning and the end of each.
  const int* ranges;
  float* squares;

  VOXWARP_HD void operator()(Index n) const {
    const Point own = points[n];
    const int end = ranges[2 * own.range + 1];
    float least = HUGE_VALF;
    for (int at = ranges[2 * own.range]; at < end; ++at) {
      const Point other = points[at];
      least = fminf(least,
                    squared(other.x - own.x) + squared(other.y - own.y) + squared(other.z - own.z));
    }
    squares[n] = least;
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_REDUCTION(kernels::SumRegularity);
VOXWARP_KERNEL(kernels::NearestSquares);
}  // namespace voxwarp
