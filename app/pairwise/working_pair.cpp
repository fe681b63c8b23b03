#include "app/pairwise/working_pair.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "data/preprocess/distortion.h"

namespace voxwarp {

data::Grid at_spacing(const data::Grid& grid, double spacing_mm) {
  constexpr double kMostVoxels = 1 << 29;
  data::Vec3 sizes;
  for (int axis = 0; axis < 3; ++axis) {
    sizes[axis] =
        std::max(1.0, std::round(grid.extent[axis] * grid.spacing_mm()[axis] / spacing_mm));
  }
  if (sizes.x * sizes.y * sizes.z > kMostVoxels) {
    throw InputError(
        "a spacing of {} mm gives {:.0f}x{:.0f}x{:.0f} voxels, and the limit is 2^29\n"
        "  choose a wider spacing",
        spacing_mm, sizes.x, sizes.y, sizes.z);
  }
  return resized(grid,
                 {static_cast<int>(sizes.x), static_cast<int>(sizes.y), static_cast<int>(sizes.z)});
}

double spacing_for(const data::Grid& grid, double most_voxels) {
  const double excess = std::max(1.0, static_cast<double>(grid.extent.voxels()) / most_voxels);
  return std::cbrt(std::abs(grid.voxel_to_lps.linear.determinant()) * excess);
}

data::PlacedScan place_for_optimising(const data::Scan& scan, const data::Placement& placement,
                                      const data::IntensityScaling& intensity) {
  data::PlacedScan placed =
      place_scan(scan, fit_intensity_map(scan.image, intensity), placement, {}, 0, {});
  placed.points.clear();
  data::Volume& mask =
      placed.mask ? *placed.mask : placed.mask.emplace(data::Volume::filled(placement, 1));
  const data::Affine to_scan = scan.image.grid.lps_to_voxel() * placement.voxel_to_lps;
  for (int k = 0; k < placement.extent.k; ++k) {
    for (int j = 0; j < placement.extent.j; ++j) {
      for (int i = 0; i < placement.extent.i; ++i) {
        if (!scan.image.grid.contains_voxel(to_scan(data::Vec3::of(i, j, k)))) mask.at(i, j, k) = 0;
      }
    }
  }
  return placed;
}

std::vector<float> theta_of(const data::Affine& voxel_to_voxel) {
  const auto& [i, j, k] = voxel_to_voxel.linear.columns;
  std::vector<float> theta;
  for (const data::Vec3& row : {i, j, k, voxel_to_voxel.offset}) {
    for (int c = 0; c < 3; ++c) theta.push_back(static_cast<float>(row[c]));
  }
  return theta;
}

}  // namespace voxwarp
