// Points, matrices and affine maps. A name says which space a value is in:
//   voxel    continuous indices (i, j, k) of a grid, whole at the centres of voxels
//   network  the same, on the network's grid
//   lps      world millimetres, with x to the patient's left, y posterior and z superior, as in ITK
#pragma once

#include <array>
#include <cmath>

#include "voxwarp/extent.h"

namespace voxwarp {

struct Vec3 {
  double x = 0;
  double y = 0;
  double z = 0;

  static constexpr Vec3 all(double value) { return {value, value, value}; }
  static constexpr Vec3 of(int i, int j, int k) {
    return {static_cast<double>(i), static_cast<double>(j), static_cast<double>(k)};
  }
  static constexpr Vec3 of(Extent extent) { return of(extent.i, extent.j, extent.k); }

  constexpr double operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  constexpr double& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  bool operator==(const Vec3&) const = default;
};

constexpr Vec3 operator+(const Vec3& a, const Vec3& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
constexpr Vec3 operator-(const Vec3& a, const Vec3& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
constexpr Vec3 operator*(double s, const Vec3& a) { return {s * a.x, s * a.y, s * a.z}; }
constexpr double dot(const Vec3& a, const Vec3& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
constexpr Vec3 cross(const Vec3& a, const Vec3& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
inline double length(const Vec3& a) { return std::sqrt(dot(a, a)); }

struct Matrix3 {
  std::array<Vec3, 3> columns = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

  static constexpr Matrix3 diagonal(const Vec3& d) {
    return {{{{d.x, 0, 0}, {0, d.y, 0}, {0, 0, d.z}}}};
  }
  /// A right-handed turn about `axis`, which need not have unit length.
  static Matrix3 rotation(const Vec3& axis, double radians);

  constexpr double determinant() const { return dot(columns[0], cross(columns[1], columns[2])); }
  Matrix3 transposed() const;
  Matrix3 inverse() const;
  bool operator==(const Matrix3&) const = default;
};

constexpr Vec3 operator*(const Matrix3& m, const Vec3& v) {
  return v.x * m.columns[0] + v.y * m.columns[1] + v.z * m.columns[2];
}
constexpr Matrix3 operator*(const Matrix3& a, const Matrix3& b) {
  return {{a * b.columns[0], a * b.columns[1], a * b.columns[2]}};
}

/// point -> linear * point + offset. The default is the identity.
struct Affine {
  Matrix3 linear;
  Vec3 offset;

  static constexpr Affine translation(const Vec3& by) { return {{}, by}; }
  /// Applies `linear` and leaves `centre` where it is.
  static constexpr Affine about(const Vec3& centre, const Matrix3& linear) {
    return {linear, centre - linear * centre};
  }

  constexpr Vec3 operator()(const Vec3& point) const { return linear * point + offset; }
  Affine inverse() const;
  bool operator==(const Affine&) const = default;
};

/// `first`, then `second`: b_to_c * a_to_b is a_to_c.
constexpr Affine operator*(const Affine& second, const Affine& first) {
  return {second.linear * first.linear, second(first.offset)};
}

/// Whose millimetres a header gives, with the values of NIfTI's sform_code.
enum class World { scanner = 1, aligned, talairach, mni, other_template };

/// A block of voxels and where it lies in the world. The map may be oblique or sheared.
struct Grid {
  Extent extent;
  Affine voxel_to_lps;
  /// 2 for one slice that its file stores without a third axis, as its results then are.
  int file_axes = 3;
  /// What its file says, which results on this grid then say too.
  World world = World::scanner;
  /// A NIfTI file's pixdim over the spacing. FSL measures by pixdim, even if the sform disagrees.
  Vec3 pixdim_ratio = Vec3::all(1);

  Affine lps_to_voxel() const { return voxel_to_lps.inverse(); }
  Vec3 spacing_mm() const;
  Vec3 centre_voxel() const { return 0.5 * (Vec3::of(extent) - Vec3::all(1)); }
  Vec3 centre_lps() const { return voxel_to_lps(centre_voxel()); }
  /// ITK's rule: the grid reaches half a voxel beyond its outermost centres.
  bool contains_voxel(const Vec3& at) const {
    return at.x >= -0.5 && at.x < extent.i - 0.5 && at.y >= -0.5 && at.y < extent.j - 0.5 &&
           at.z >= -0.5 && at.z < extent.k - 0.5;
  }
};

}  // namespace voxwarp
