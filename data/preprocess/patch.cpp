#include "data/preprocess/patch.h"

#include <algorithm>
#include <cmath>

#include "data/geometry/grid.h"

namespace voxwarp {
namespace {

/// Of the patches, so that the network also sees what lies far from any label.
constexpr double kAnywhere = 0.15;
/// Finds labels that fill a thousandth of the grid.
constexpr int kMostTries = 4000;

/// In network voxels.
Vec3 draw_voxel(const ScanPlan& whole, RandomStream& random) {
  const auto anywhere = [&] {
    Vec3 at;
    for (int axis = 0; axis < 3; ++axis)
      at[axis] = random.uniform(-0.5, whole.placement.extent[axis] - 0.5);
    return at;
  };
  if (!whole.scan->label || random.uniform() < kAnywhere) return anywhere();
  const Image& label = *whole.scan->label;
  const Transform to_label = whole.distortion.transform().then(
      Transform(label.grid.lps_to_voxel() * whole.placement.voxel_to_lps));
  const auto nearest = [](double at) { return static_cast<int>(std::floor(at + 0.5)); };
  for (int tries = 0; tries < kMostTries; ++tries) {
    const Vec3 voxel = anywhere();
    const Vec3 at = to_label(voxel);
    if (label.grid.contains_voxel(at) &&
        label.at(nearest(at.x), nearest(at.y), nearest(at.z), whole.label_index) != 0)
      return voxel;
  }
  return anywhere();
}

}  // namespace

PlacedScan plan_patch(ScanPlan whole, const PatchShape& shape, const Vec3& corner) {
  const Grid block{shape.block, Affine::translation(corner)};
  if (std::optional<Image>& gain = whole.distortion.appearance.log_gain) {
    gain->grid = resized({whole.placement.extent, {}}, gain->extent());
    gain = resample(*gain, {}, resized(block, gain->extent()));
  }
  whole.window = resized(block, shape.extent());
  PlacedScan patch = without_values(std::move(whole));
  patch.corner = corner;
  return patch;
}

PlacedScan plan_random_patch(const ScanPlan& whole, const PatchShape& shape, RandomStream& random) {
  // If that voxel were always in the middle, the network would learn to expect a label there.
  Vec3 corner = draw_voxel(whole, random);
  for (int axis = 0; axis < 3; ++axis) {
    corner[axis] = std::clamp<double>(
        std::round(corner[axis] - random.uniform(0.1, 0.9) * (shape.block[axis] - 1)), 0,
        whole.placement.extent[axis] - shape.block[axis]);
  }
  return plan_patch(whole, shape, corner);
}

}  // namespace voxwarp
