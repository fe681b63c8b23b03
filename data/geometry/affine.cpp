#include "voxwarp/geometry.h"

namespace voxwarp {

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

}  // namespace voxwarp
