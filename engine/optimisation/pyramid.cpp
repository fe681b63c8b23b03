#include "engine/optimisation/pyramid.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "engine/batches.h"
#include "engine/training/recipe.h"
#include "voxwarp/transform.h"

namespace voxwarp {
namespace {

void use_labels(const Pair& pair, Preprocessing& into) {
  for (const Scan* scan : {&pair.fixed, &pair.moving}) {
    if (!scan->label || scan->label->channels > 1) {
      throw InputError("{} has {}\n  a label loss needs a label map or one mask for each scan",
                       scan->name, scan->label ? "a stack of masks" : "no label");
    }
  }
  const bool are_maps = is_label_map(*pair.fixed.label) && is_label_map(*pair.moving.label);
  into.label_kind = are_maps ? LabelKind::classes : LabelKind::masks;
  if (!are_maps) return;
  std::ranges::set_intersection(label_ids(*pair.fixed.label), label_ids(*pair.moving.label),
                                std::back_inserter(into.label_ids));
  if (into.label_ids.empty()) {
    throw InputError("the labels of {} and {} share no id, so a label loss has nothing to match",
                     pair.fixed.name, pair.moving.name);
  }
}

PlacedScan place(const Scan& scan, const Placement& grid, const Preprocessing& preprocessing,
                 Device& device) {
  PlacedScan placed = place_scan(scan, fit_intensity_maps(scan.image, preprocessing.intensity),
                                 grid, preprocessing, 0, {}, &device);
  Image covered = resample(Image::filled(resized(scan.image.grid, {}), 1), {}, grid,
                           {.interpolation = Interpolation::nearest, .device = &device});
  if (placed.mask) {
    std::ranges::transform(covered.values, placed.mask->values, covered.values.begin(),
                           std::multiplies());
  }
  placed.mask = std::move(covered);
  return placed;
}

ScanBatch halved(ScanBatch scan, const LabelSetup& labels) {
  constexpr int kSmallestSide = 8;
  Extent extent = scan.image.extent().halved();
  for (int axis = 0; axis < 3; ++axis) {
    if (extent[axis] < kSmallestSide) extent[axis] = scan.image.extent()[axis];
  }
  scan.image = resize(scan.image, extent);
  scan.mask = indicator(resize(scan.mask, extent), 0.5F, 2);
  if (scan.label) scan.label = (labels.holds_indices ? resize_nearest : resize)(scan.label, extent);
  return scan;
}

}  // namespace

Grid at_spacing(const Grid& grid, double spacing_mm) {
  constexpr double kMostVoxels = 1 << 29;
  Vec3 sizes = Vec3::all(1);
  for (int axis = 0; axis < 3; ++axis) {
    if (grid.extent[axis] == 1) continue;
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
  double volume = std::abs(grid.voxel_to_lps.linear.determinant()) * excess;
  int axes = 3;
  for (int axis = 0; axis < 3 && axes > 1; ++axis) {
    if (grid.extent[axis] > 1) continue;
    volume /= grid.spacing_mm()[axis];
    --axes;
  }
  return axes == 3 ? std::cbrt(volume) : std::pow(volume, 1.0 / axes);
}

ImagePyramid::ImagePyramid(const Pair& pair, const PairPlacement& finest, const Losses& losses,
                           const IntensityScaling& intensity, Device& device) {
  Preprocessing preprocessing{.moving_shape = finest.moving.extent,
                              .fixed_shape = finest.fixed.extent,
                              .intensity = intensity};
  if (!losses.label.empty()) use_labels(pair, preprocessing);
  if (!losses.landmark.empty()) {
    moving_points_ = pair.moving.points_lps;
    fixed_points_ = pair.fixed.points_lps;
    if (fixed_points_.empty()) throw InputError("a landmark loss needs points for both scans");
  }
  setup_ = data_setup_of(preprocessing);
  setup_.channels = pair.fixed.image.channels;
  const PlacedPair placed{.moving = place(pair.moving, finest.moving, preprocessing, device),
                          .fixed = place(pair.fixed, finest.fixed, preprocessing, device)};
  finest_ = {upload_pairs(device, {&placed, 1}, {.labels = !losses.label.empty(), .masks = true}),
             finest};
}

Level ImagePyramid::level(int halvings) const {
  PairBatch pair = finest_.pair;
  for (int n = 0; n < halvings; ++n) {
    pair = {halved(pair.moving, setup_.labels), halved(pair.fixed, setup_.labels)};
  }
  const PairPlacement grids{resized(finest_.grids.moving, pair.moving.image.extent()),
                            resized(finest_.grids.fixed, pair.fixed.image.extent())};
  if (!fixed_points_.empty()) {
    const PlacedPair points{
        .moving = {.points = Transform(grids.moving.lps_to_voxel())(moving_points_)},
        .fixed = {.points = Transform(grids.fixed.lps_to_voxel())(fixed_points_)}};
    upload_points(pair.fixed.image.device(), {&points, 1}, pair);
  }
  return {pair, grids};
}

}  // namespace voxwarp
