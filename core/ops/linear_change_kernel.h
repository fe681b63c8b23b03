#pragma once

#include "core/kernel.h"
#include "voxwarp/geometry.h"

namespace voxwarp::kernels {

/// The map after * change * before, where twelve numbers make a change about the origin: three
/// shifts, three turns, three shears and three stretches. Each is scaled to move a point at
/// `radius` by about its value.
struct LinearChange {
  static constexpr int kParameters = 12;

  Affine before;
  Affine after;
  double radius = 1;
  /// Of the plane that points stay in, or zero.
  Vec3 normal;
  /// The factors of the mean stretch, and of the rest of the shears and stretches.
  double scaling = 0;
  double distortion = 0;

  /// With `nudge` added to parameter `nudged`.
  VOXWARP_HD Affine change(const float* values, int nudged = 0, double nudge = 0) const {
    const auto three = [&](int first) {
      const auto one = [&](int n) { return values[n] + (n == nudged ? nudge : 0); };
      return Vec3{one(first), one(first + 1), one(first + 2)};
    };
    const auto in_plane = [&](const Vec3& v) { return v - dot(v, normal) * normal; };
    const Vec3 turn = (0.5 / radius) * three(3);
    const Vec3 half = dot(normal, normal) > 0 ? dot(turn, normal) * normal : turn;
    const Vec3 shear = (distortion / radius) * three(6);
    const Vec3 own = (2 / radius) * three(9);
    const Vec3 mean = Vec3::all((own.x + own.y + own.z) / 3);
    const Vec3 stretch = scaling * mean + distortion * (own - mean);
    const auto moved = [&](const Vec3& axis) {
      const Vec3 p = in_plane(axis);
      const Vec3 v = axis + in_plane({stretch.x * p.x + shear.x * p.y + shear.z * p.z,
                                      shear.x * p.x + stretch.y * p.y + shear.y * p.z,
                                      shear.z * p.x + shear.y * p.y + stretch.z * p.z});
      // Cayley's form of a rotation, which is exact for any size of `half`.
      return v + (2 / (1 + dot(half, half))) * (cross(half, v) + cross(half, cross(half, v)));
    };
    return {{{moved({1, 0, 0}), moved({0, 1, 0}), moved({0, 0, 1})}}, in_plane(three(0))};
  }

  /// The sum of the entries of that map, each times its weight, in the order of affine_field().
  template <class Weight>
  VOXWARP_HD double weighted(const Affine& changed, const Weight& weight) const {
    const Affine map = after * changed * before;
    const auto row = [&](int n, const Vec3& v) {
      return weight(3 * n) * v.x + weight(3 * n + 1) * v.y + weight(3 * n + 2) * v.z;
    };
    return row(0, map.linear.columns[0]) + row(1, map.linear.columns[1]) +
           row(2, map.linear.columns[2]) + row(3, map.offset);
  }
};

// Both run over twelve elements.

struct LinearChangeTheta {
  LinearChange of;
  const float* parameters;
  float* theta;

  VOXWARP_HD void operator()(Index entry) const {
    theta[entry] = static_cast<float>(
        of.weighted(of.change(parameters), [&](int n) { return n == entry ? 1.0 : 0.0; }));
  }
};

/// By central differences, whose error in double precision is below a float's.
struct LinearChangeGradient {
  LinearChange of;
  const float* parameters;
  const float* by_theta;
  float* gradient;

  VOXWARP_HD void operator()(Index parameter) const {
    const double nudge = 1e-4 * of.radius;
    const auto at = [&](double by) {
      return of.weighted(of.change(parameters, static_cast<int>(parameter), by),
                         [&](int n) { return by_theta[n]; });
    };
    gradient[parameter] = static_cast<float>((at(nudge) - at(-nudge)) / (2 * nudge));
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::LinearChangeTheta);
VOXWARP_KERNEL(kernels::LinearChangeGradient);
}  // namespace voxwarp
