#include "data/dataset/phantom.h"

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "data/preprocess/augmentation.h"

namespace voxwarp {
namespace {

constexpr Extent kShape = Extent::cube(32);
constexpr double kSpacingMm = 2;

/// In voxels of the undeformed anatomy.
struct Ellipsoid {
  Vec3 centre;
  Vec3 radii;
  double brightness;

  /// From 1 inside to 0 outside, over about a voxel; 0.5 on the surface.
  double cover(const Vec3& at) const {
    const Vec3 from = at - centre;
    const double radius = length({from.x / radii.x, from.y / radii.y, from.z / radii.z});
    return std::clamp(0.5 + (1 - radius) * std::min({radii.x, radii.y, radii.z}) / 1.5, 0.0, 1.0);
  }
};

constexpr Ellipsoid kBody{{15.5, 15.5, 15.5}, {13, 12.5, 12}, 400};
constexpr std::array<Ellipsoid, 4> kOrgans = {{
    {{10.5, 12, 13}, {4.5, 5.5, 5.5}, 1000},
    {{20.5, 11.5, 17}, {4, 4.5, 5.5}, 100},
    {{14, 21, 19.5}, {5.5, 3.5, 4}, 750},
    {{19.5, 20, 11}, {3.5, 4, 4}, 600},
}};

/// A random shift, stretch and bend, whose parts have standard deviations in proportion to `size`.
void deform(Distortion& distortion, RandomStream random, double size) {
  const auto normal = [&](double deviation) {
    return size * deviation * Vec3{random.normal(), random.normal(), random.normal()};
  };
  Matrix3 linear;
  for (Vec3& column : linear.columns) column = column + normal(0.04);
  distortion.affine =
      distortion.affine * Affine::about(kBody.centre, linear) * Affine::translation(normal(0.8));
  distortion.bend(Extent::cube(3), kShape, Vec3::all(size * 1.2), random);
}

}  // namespace

Scan make_phantom(int subject, int visit) {
  Distortion distortion;
  deform(distortion, RandomStream({.sample = subject, .purpose = "phantom subject"}), 0.5);
  deform(distortion, RandomStream({0, visit, subject, "phantom visit"}), 1);
  RandomStream noise({0, visit, subject, "phantom noise"});
  const double gain = noise.uniform(0.8, 1.2);

  const Grid grid{kShape, kRasToLps * Affine{Matrix3::diagonal(Vec3::all(kSpacingMm)),
                                             -kSpacingMm * kBody.centre}};
  Scan scan{"phantom", Image::filled(grid), Image::filled(grid), Image::filled(grid)};
  const Transform to_anatomy = distortion.transform();
  for (int k = 0; k < kShape.k; ++k) {
    for (int j = 0; j < kShape.j; ++j) {
      for (int i = 0; i < kShape.i; ++i) {
        const Vec3 at = to_anatomy(Vec3::of(i, j, k));
        const double body = kBody.cover(at);
        if (body == 0) continue;
        double value = kBody.brightness;
        for (std::size_t n = 0; n < kOrgans.size(); ++n) {
          const double organ = kOrgans[n].cover(at);
          value = std::lerp(value, kOrgans[n].brightness, organ);
          if (organ > 0.5) scan.label->at(i, j, k) = static_cast<float>(n + 1);
        }
        value += 60 * std::sin(0.7 * at.x) * std::sin(0.6 * at.y) * std::sin(0.8 * at.z);
        value += noise.uniform(-15, 15);
        scan.image.at(i, j, k) = static_cast<float>(std::round(gain * body * value));
        scan.mask->at(i, j, k) = 1;
      }
    }
  }
  for (const Ellipsoid& organ : kOrgans) {
    for (const double side : {-1.0, 0.0, 1.0}) {
      const Vec3 landmark = organ.centre + Vec3{0, 0, side * organ.radii.z};
      scan.points_lps.push_back(grid.voxel_to_lps(to_anatomy.inverse()(landmark)));
    }
  }
  return scan;
}

}  // namespace voxwarp
