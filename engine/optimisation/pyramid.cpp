#include "engine/optimisation/pyramid.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/resample_kernel.h"
#include "data/preprocess/scan_plan.h"
#include "data/transform/grid_transform.h"
#include "engine/batches.h"
#include "engine/training/recipe.h"
#include "voxwarp/transform.h"

namespace voxwarp {
namespace {

/// Twelve numbers need no fine grid.
constexpr double kMostLinearVoxels = 400'000;

void use_labels(const Scan& fixed, const Scan& moving, Preprocessing& into) {
  for (const Scan* scan : {&fixed, &moving}) {
    if (!scan->label || scan->label->channels > 1) {
      throw InputError(
          "{} has {}\n  --guide labels, or a label loss, needs a label map or one mask for both "
          "scans",
          scan->name, scan->label ? "a stack of masks" : "no label");
    }
  }
  const bool are_maps = is_label_map(*fixed.label) && is_label_map(*moving.label);
  into.label_kind = are_maps ? LabelKind::classes : LabelKind::masks;
  if (!are_maps) return;
  std::ranges::set_intersection(label_ids(*fixed.label), label_ids(*moving.label),
                                std::back_inserter(into.label_ids));
  if (into.label_ids.empty()) {
    throw InputError("the labels of {} and {} share no id, so a label loss has nothing to match",
                     fixed.name, moving.name);
  }
}

/// By a cubic spline, along each axis in turn. Scaling comes last, since it clips the spline's
/// ripples in a blank background, which lncc would take for texture.
Tensor spline_on(const Grid& grid, const WorkingScan& scan, Device& device) {
  const Image own =
      resample(scan.scan().image, {}, reoriented(scan.grid(), {}), {Interpolation::nearest});
  const Tensor spline = map_axes(
      Tensor::from_host(device, {1, own.extent(), own.channels}, own.values),
      "cubic to " + to_string(grid.extent),
      [&](int axis) { return AxisMatrix::cubic_resize(own.extent()[axis], grid.extent[axis]); });
  return Tensor::from_host(device, spline.shape(),
                           scaled_by(scan.intensities(), download_volume(spline, 0, grid)).values);
}

/// A voxel is known if all that it is interpolated from is. The others become zero.
void keep_known(ScanBatch& placed, const WorkingScan& scan, const Placement& grid) {
  const Image whole = Image::filled(resized(scan.grid(), {}), 1);
  placed.mask = placed.image.like(placed.image.shape().with_channels(1));
  resample_into(placed.mask.data(),
                {scan.known() ? *scan.known() : whole, kernels::Reading::linear}, {}, grid,
                &placed.image.device());
  placed.mask = indicator(placed.mask, 1, 1);
  placed.image = divide_voxels(placed.image, placed.mask);
}

Extent coarser(Extent extent) {
  constexpr int kSmallestSide = 8;
  Extent half = extent.halved();
  for (int axis = 0; axis < 3; ++axis) {
    if (half[axis] < kSmallestSide) half[axis] = extent[axis];
  }
  return half;
}

ScanBatch halved(ScanBatch scan, const LabelSetup& labels) {
  const Extent extent = coarser(scan.image.extent());
  const KnownMean mean(scan, [&](const Tensor& x) { return resize(x, extent); });
  scan.mask = indicator(mean.share, 0.5F, 2);
  scan.image = divide_voxels(mean.image, scan.mask);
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
        "  give register.spacing, or --refine_spacing for predict, more millimetres",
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

double shared_spacing_mm(const WorkingPair& pair, const Affine& fixed_to_moving) {
  // Scans that differ by less keep the fixed one's own voxels.
  constexpr double kAlike = 1.2;
  const double scale =
      std::pow(std::abs(fixed_to_moving.linear.determinant()), pair.plane_normal() ? 0.5 : 1.0 / 3);
  return std::max(spacing_for(pair.fixed.grid()), spacing_for(pair.moving.grid()) / scale / kAlike);
}

double distance_mm(const Transform& a, const Transform& b, const Grid& grid) {
  double most_mm = 0;
  for (int axis = 0; axis < 3; ++axis) {
    for (const double side : {-0.25, 0.25}) {
      const Vec3 at =
          grid.centre_lps() + side * grid.extent[axis] * grid.voxel_to_lps.linear.columns[axis];
      most_mm = std::max(most_mm, length(a(at) - b(at)));
    }
  }
  return most_mm;
}

PairPlacement linear_grids(const WorkingPair& pair, Sampling sampling) {
  const double spacing_mm = spacing_for(pair.fixed.grid(), kMostLinearVoxels);
  // On equal lattices, a shift of half a voxel would average every voxel's noise away at once, and
  // so pass for a better match. A finer one, where it is affordable, also blurs less. A moving scan
  // may cover far more than the fixed one, but not without bound.
  const bool is_small = static_cast<double>(pair.fixed.grid().extent.voxels()) < kMostLinearVoxels;
  const double finer = sampling == Sampling::quick ? 1 : is_small ? 0.63 : 0.87;
  const Grid moving = reoriented(pair.moving.grid(), {});
  const double moving_mm =
      std::max(finer * spacing_mm, spacing_for(moving, 20 * kMostLinearVoxels) / 2);
  return {at_spacing(moving, moving_mm), at_spacing(reoriented(pair.fixed.grid(), {}), spacing_mm)};
}

Tensor blurred(const Tensor& x, double sigma) {
  return filter(x, sigma > 0 ? gaussian_taps(sigma, static_cast<int>(std::ceil(2.5 * sigma)))
                             : std::vector{1.0});
}

KnownMean::KnownMean(const ScanBatch& scan, const std::function<Tensor(const Tensor&)>& map)
    : share(map(scan.mask)), image(divide_voxels(map(scan.image), share)) {}

ImagePyramid::ImagePyramid(const WorkingPair& pair, const PairPlacement& finest,
                           const Losses& losses, Device& device, Interpolation interpolation)
    : known_share_(std::min(pair.fixed.known_mm3(), pair.moving.known_mm3()) /
                   volume_mm3(pair.fixed.grid())) {
  const Scan& fixed = pair.fixed.scan();
  Preprocessing preprocessing{.moving_shape = finest.moving.extent,
                              .fixed_shape = finest.fixed.extent,
                              .channels = fixed.image.channels,
                              .intensity = pair.intensity};
  if (!losses.label.empty()) use_labels(fixed, pair.moving.scan(), preprocessing);
  if (!losses.landmark.empty()) {
    moving_points_ = pair.moving.scan().points_lps;
    fixed_points_ = fixed.points_lps;
    if (fixed_points_.empty() || moving_points_.empty())
      throw InputError("--guide points, or a landmark loss, needs points for both scans");
  }
  if (pair.plane_normal()) known_share_ = pair.fixed.known_mm3() / volume_mm3(pair.fixed.grid());
  setup_ = data_setup_of(preprocessing);

  const auto place = [&](const WorkingScan& scan, const Grid& grid) {
    return plan_scan(scan.scan(), scan.intensities(), grid, preprocessing, 0, {});
  };
  const PlacedPair placed{.moving = place(pair.moving, finest.moving),
                          .fixed = place(pair.fixed, finest.fixed)};
  finest_ = {upload_pairs(device, {&placed, 1}, {.labels = !losses.label.empty()}), finest};
  const auto finish = [&](ScanBatch& batch, const WorkingScan& scan, const Grid& grid) {
    // A spline would spread unknown values, and gains nothing on a grid that skips voxels.
    if (interpolation == Interpolation::cubic && !scan.known() &&
        spacing_for(grid) < 1.3 * spacing_for(scan.grid())) {
      batch.image = spline_on(grid, scan, device);
      batch.mask = filled(device, batch.image.shape().with_channels(1), 1);
    } else {
      keep_known(batch, scan, grid);
    }
  };
  finish(finest_.pair.moving, pair.moving, finest.moving);
  finish(finest_.pair.fixed, pair.fixed, finest.fixed);
}

double ImagePyramid::known_voxels(int halvings) const {
  Extent extent = finest_.grids.fixed.extent;
  for (int n = 0; n < halvings; ++n) extent = coarser(extent);
  return known_share_ * static_cast<double>(extent.voxels());
}

int ImagePyramid::halvings_for(double fewest_voxels) const {
  int halvings = 0;
  while (known_voxels(halvings + 1) >= fewest_voxels &&
         known_voxels(halvings + 1) < known_voxels(halvings))
    ++halvings;
  return halvings;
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
