#include "engine/optimisation/working_pair.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "data/preprocess/distortion.h"

namespace voxwarp {

Grid at_spacing(const Grid& grid, double spacing_mm) {
  constexpr double kMostVoxels = 1 << 29;
  Vec3 sizes;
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

double spacing_for(const Grid& grid, double most_voxels) {
  const double excess = std::max(1.0, static_cast<double>(grid.extent.voxels()) / most_voxels);
  return std::cbrt(std::abs(grid.voxel_to_lps.linear.determinant()) * excess);
}

PlacedScan place_for_optimising(const Scan& scan, const Placement& placement,
                                const IntensityScaling& intensity) {
  PlacedScan placed =
      place_scan(scan, fit_intensity_maps(scan.image, intensity), placement, {}, 0, {});
  placed.points.clear();
  Image& mask = placed.mask ? *placed.mask : placed.mask.emplace(Image::filled(placement, 1));
  const Affine to_scan = scan.image.grid.lps_to_voxel() * placement.voxel_to_lps;
  for (int k = 0; k < placement.extent.k; ++k) {
    for (int j = 0; j < placement.extent.j; ++j) {
      for (int i = 0; i < placement.extent.i; ++i) {
        if (!scan.image.grid.contains_voxel(to_scan(Vec3::of(i, j, k)))) mask.at(i, j, k) = 0;
      }
    }
  }
  return placed;
}

std::vector<float> theta_of(const Affine& voxel_to_voxel) {
  const auto& [i, j, k] = voxel_to_voxel.linear.columns;
  std::vector<float> theta;
  for (const Vec3& row : {i, j, k, voxel_to_voxel.offset}) {
    for (int c = 0; c < 3; ++c) theta.push_back(static_cast<float>(row[c]));
  }
  return theta;
}

}  // namespace voxwarp
