#include "tests/app/scans.h"

#include <numbers>

namespace voxwarp::test {

Grid oblique_grid(Extent extent, Vec3 spacing_mm, double degrees, Vec3 centre_lps) {
  const auto turn = Matrix3::rotation({1, 2, 3}, degrees * std::numbers::pi / 180);
  Grid grid{extent, {turn * Matrix3::diagonal(spacing_mm), {}}};
  grid.voxel_to_lps.offset = centre_lps - grid.centre_lps();
  return grid;
}

void for_each_voxel(const Grid& grid, const std::function<void(Extent, Vec3)>& visit) {
  for (int k = 0; k < grid.extent.k; ++k) {
    for (int j = 0; j < grid.extent.j; ++j) {
      for (int i = 0; i < grid.extent.i; ++i) {
        visit({i, j, k}, grid.voxel_to_lps(Vec3::of(i, j, k)));
      }
    }
  }
}

Image volume_of(const Grid& grid, const std::function<double(Vec3)>& value) {
  Image volume = Image::filled(grid);
  for_each_voxel(grid, [&](Extent at, Vec3 lps) {
    volume.at(at.i, at.j, at.k) = static_cast<float>(value(lps));
  });
  return volume;
}

void fill_cube(Image& volume, Extent first, int side, float id, int channel) {
  for_each_voxel({Extent::cube(side)}, [&](Extent at, Vec3) {
    volume.at(first.i + at.i, first.j + at.j, first.k + at.k, channel) = id;
  });
}

}  // namespace voxwarp::test
