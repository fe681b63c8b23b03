// Pairs whose true transform is known, drawn from closed forms with no resampling.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "voxwarp/voxwarp.h"

namespace voxwarp::test {

using Map = std::function<Vec3(const Vec3&)>;

/// Turned about a skew axis, with unequal spacings, and centred on the origin.
inline Grid oblique(Extent extent) {
  Grid grid{extent, {Matrix3::rotation({1, 2, 3}, 0.3) * Matrix3::diagonal({1.8, 2, 2.3}), {}}};
  grid.voxel_to_lps.offset = -1 * grid.centre_lps();
  return grid;
}

inline void for_each_place(const Grid& grid, const std::function<void(Index, const Vec3&)>& visit) {
  for (int k = 0; k < grid.extent.k; ++k) {
    for (int j = 0; j < grid.extent.j; ++j) {
      for (int i = 0; i < grid.extent.i; ++i)
        visit(grid.extent.offset(i, j, k), grid.voxel_to_lps(Vec3::of(i, j, k)));
    }
  }
}

/// A textured ball of radius 24 mm.
inline double ball(const Vec3& at) {
  const double texture = std::sin(0.31 * at.x + 0.1 * at.z) + std::sin(0.37 * at.y + 1) +
                         std::sin(0.27 * at.z - 0.12 * at.y + 2);
  const double grain = 0.5 * std::sin(0.7 * at.x) * std::sin(0.6 * at.y) * std::cos(0.5 * at.z);
  return (4 + texture + grain) * std::clamp((26 - length(at)) / 4, 0.0, 1.0);
}

/// `value` at map(x), for each voxel x.
inline Image drawn(const Grid& grid, const std::function<double(const Vec3&)>& value,
                   const Map& map = Affine{}) {
  Image image = Image::filled(grid);
  for_each_place(grid, [&](Index voxel, const Vec3& at) {
    image.values[voxel] = static_cast<float>(value(map(at)));
  });
  return image;
}

inline Pair balls(const Grid& grid, const Map& truth) {
  return {.fixed = {"fixed", drawn(grid, ball, truth)}, .moving = {"moving", drawn(grid, ball)}};
}

inline Map bent(double mm) {
  return [=](const Vec3& at) {
    const Vec3 phase = 0.1 * at;
    return at + mm * Vec3{std::sin(phase.y), std::cos(phase.x + phase.z), 0.5 * std::sin(phase.x)};
  };
}

/// The mean over the voxels of `grid` within 18 mm of the origin.
inline double error_mm(const Transform& found, const Map& truth, const Grid& grid) {
  double total = 0;
  double count = 0;
  for_each_place(grid, [&](Index, const Vec3& at) {
    if (length(at) > 18) return;
    total += length(found(at) - truth(at));
    ++count;
  });
  return total / count;
}

}  // namespace voxwarp::test
