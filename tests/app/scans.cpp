#include "tests/app/scans.h"

#include <numbers>

namespace voxwarp::test {

data::Grid oblique_grid(Extent extent, data::Vec3 spacing_mm, double degrees,
                        data::Vec3 centre_lps) {
  const auto turn = data::Matrix3::rotation({1, 2, 3}, degrees * std::numbers::pi / 180);
  data::Grid grid{extent, {turn * data::Matrix3::diagonal(spacing_mm), {}}};
  grid.voxel_to_lps.offset = centre_lps - grid.centre_lps();
  return grid;
}

void for_each_voxel(const data::Grid& grid, const std::function<void(Extent, data::Vec3)>& visit) {
  for (int k = 0; k < grid.extent.k; ++k) {
    for (int j = 0; j < grid.extent.j; ++j) {
      for (int i = 0; i < grid.extent.i; ++i) {
        visit({i, j, k}, grid.voxel_to_lps(data::Vec3::of(i, j, k)));
      }
    }
  }
}

data::Volume volume_of(const data::Grid& grid, const std::function<double(data::Vec3)>& value) {
  data::Volume volume = data::Volume::filled(grid);
  for_each_voxel(grid, [&](Extent at, data::Vec3 lps) {
    volume.at(at.i, at.j, at.k) = static_cast<float>(value(lps));
  });
  return volume;
}

void fill_cube(data::Volume& volume, Extent first, int side, float id, int channel) {
  for_each_voxel({Extent::cube(side)}, [&](Extent at, data::Vec3) {
    volume.at(first.i + at.i, first.j + at.j, first.k + at.k, channel) = id;
  });
}

}  // namespace voxwarp::test
