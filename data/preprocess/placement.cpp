#include "data/preprocess/placement.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace voxwarp {
namespace {

/// Headers hold spacings in single precision, often rounded further. Ratios this close to one are
/// taken as one, so that such a scan is copied rather than blurred by interpolation.
constexpr double kSameSpacing = 1e-4;

/// Around the voxels of `volume` that count, in the space that `to_lps` starts from.
template <class Counts>
std::optional<VoxelBox> box_around(const Image& volume, const Affine& to_lps,
                                   const Counts& counts) {
  const Extent extent = volume.extent();
  const Index row_length = Index{extent.i} * volume.channels;
  const Affine map = to_lps.inverse() * volume.grid.voxel_to_lps;
  VoxelBox box{Vec3::all(HUGE_VAL), Vec3::all(-HUGE_VAL)};
  for (int k = 0; k < extent.k; ++k) {
    for (int j = 0; j < extent.j; ++j) {
      const float* row = &volume.values[extent.offset(0, j, k) * volume.channels];
      const Index first = std::find_if(row, row + row_length, counts) - row;
      if (first == row_length) continue;
      Index last = row_length - 1;
      while (!counts(row[last])) --last;
      for (const Index element : {first, last}) {
        const Vec3 at = map(Vec3::of(static_cast<int>(element / volume.channels), j, k));
        for (int axis = 0; axis < 3; ++axis) {
          box.low[axis] = std::min(box.low[axis], at[axis]);
          box.high[axis] = std::max(box.high[axis], at[axis]);
        }
      }
    }
  }
  if (box.high.x < box.low.x) return std::nullopt;
  const VoxelBox voxel = carried({Vec3::all(-0.5), Vec3::all(0.5)}, {map.linear, {}});
  return VoxelBox{box.low + voxel.low, box.high + voxel.high};
}

void find_boxes(ScanOutline& outline, const Scan& scan, const Preprocessing& preprocessing) {
  const auto nonzero = [](float value) { return value != 0; };
  if (scan.mask) outline.mask_box = box_around(*scan.mask, outline.boxes_to_lps(), nonzero);
  if (!scan.label) return;
  const std::vector<LabelId>& ids = preprocessing.label_ids;
  outline.label_box = box_around(*scan.label, outline.boxes_to_lps(), [&](float value) {
    return nonzero(value) &&
           (ids.empty() || std::ranges::binary_search(ids, scan.label->id_of(value)));
  });
}

/// Lays `shape` voxels of `spacing_mm` over the middle of `box`, which is in voxels of `grid`. Of
/// the voxels that the box leaves over along an axis, floor(spare / 2) come before it.
Placement centred_on(const VoxelBox& box, const Grid& grid, Extent shape, const Vec3& spacing_mm) {
  Vec3 step;
  Vec3 first;
  for (int axis = 0; axis < 3; ++axis) {
    step[axis] = spacing_mm[axis] / grid.spacing_mm()[axis];
    if (std::abs(step[axis] - 1) < kSameSpacing) step[axis] = 1;
    // The small term settles a tie the same way whatever the rounding in the header.
    const double covered = std::round((box.high[axis] - box.low[axis]) / step[axis] + 1e-3);
    const double before = std::floor((shape[axis] - covered) / 2);
    first[axis] = (box.low[axis] + box.high[axis]) / 2 - (before + (covered - 1) / 2) * step[axis];
  }
  return {shape, grid.voxel_to_lps * Affine{Matrix3::diagonal(step), first}};
}

Placement stretched_over(const VoxelBox& box, const Grid& grid, Extent shape, double margin_mm) {
  Vec3 step;
  Vec3 first;
  for (int axis = 0; axis < 3; ++axis) {
    const double margin = margin_mm / grid.spacing_mm()[axis];
    step[axis] = (box.high[axis] - box.low[axis] + 2 * margin) / shape[axis];
    first[axis] = box.low[axis] - margin + step[axis] / 2;
  }
  return {shape, grid.voxel_to_lps * Affine{Matrix3::diagonal(step), first}};
}

Grid around_origin(Extent shape, const Vec3& spacing_mm, const Orientation& orientation) {
  Grid grid{shape, {Matrix3::diagonal({}), {}}};
  for (int axis = 0; axis < 3; ++axis) {
    grid.voxel_to_lps.linear.columns[axis][orientation.lps_axis[axis]] =
        orientation.reversed[axis] ? -spacing_mm[axis] : spacing_mm[axis];
  }
  grid.voxel_to_lps.offset = -1 * grid.centre_lps();
  return grid;
}

/// Where a scan lies when nothing but the fit places it. `grid` is its own, reoriented.
Placement fitted(const ScanOutline& scan, const Grid& grid, Extent shape,
                 const Preprocessing& preprocessing, const Vec3& default_spacing_mm) {
  if (preprocessing.fit == Fit::resize) return resized(grid, shape);
  if (preprocessing.fit == Fit::crop_or_pad) {
    const VoxelBox whole{Vec3::all(-0.5), Vec3::of(grid.extent) - Vec3::all(0.5)};
    return centred_on(whole, grid, shape, preprocessing.spacing_mm.value_or(default_spacing_mm));
  }
  if (!scan.mask_box) {
    throw InputError("{} has no mask\n  dataset.fit is crop_to_mask, which needs one for each scan",
                     scan.name);
  }
  const VoxelBox box = carried(*scan.mask_box, grid.lps_to_voxel() * scan.grid.voxel_to_lps);
  return preprocessing.spacing_mm ? centred_on(box, grid, shape, *preprocessing.spacing_mm)
                                  : stretched_over(box, grid, shape, preprocessing.mask_margin_mm);
}

}  // namespace

VoxelBox carried(const VoxelBox& box, const Affine& map) {
  const Vec3 centre = map(0.5 * (box.low + box.high));
  Vec3 reach;
  for (int from = 0; from < 3; ++from) {
    for (int to = 0; to < 3; ++to) {
      reach[to] += std::abs(map.linear.columns[from][to]) * (box.high[from] - box.low[from]) / 2;
    }
  }
  return {centre - reach, centre + reach};
}

Vec3 centre_of_mass_lps(const Image& image, const IntensityMap& intensity) {
  const Extent extent = image.extent();
  Vec3 moment;
  double mass = 0;
  for (int k = 0; k < extent.k; ++k) {
    for (int j = 0; j < extent.j; ++j) {
      for (int i = 0; i < extent.i; ++i) {
        const double weight = intensity(image.at(i, j, k)) - intensity.bounds.low;
        moment = moment + weight * Vec3::of(i, j, k);
        mass += weight;
      }
    }
  }
  return mass > 0 ? image.grid.voxel_to_lps((1 / mass) * moment) : image.grid.centre_lps();
}

ScanOutline outline_of(const Scan& scan, const Preprocessing& preprocessing) {
  ScanOutline outline{.name = scan.name,
                      .grid = scan.image.grid,
                      .intensities = fit_intensity_maps(scan.image, preprocessing.intensity)};
  if (preprocessing.first_guess == Alignment::mass) {
    outline.centre_of_mass_lps = centre_of_mass_lps(scan.image, outline.intensities[0]);
  }
  find_boxes(outline, scan, preprocessing);
  return outline;
}

void set_in_template(ScanOutline& outline, const Scan& scan, const Preprocessing& preprocessing,
                     const Affine& from_template) {
  outline.from_template = from_template;
  find_boxes(outline, scan, preprocessing);
}

bool cuts_off(const Placement& placement, const ScanOutline& scan) {
  const auto sticks_out = [&](const std::optional<VoxelBox>& box) {
    if (!box) return false;
    const VoxelBox placed = carried(*box, placement.lps_to_voxel() * scan.boxes_to_lps());
    // The grid ends at -0.5; less than half a voxel beyond that loses no sample.
    for (int axis = 0; axis < 3; ++axis) {
      if (placed.low[axis] < -1 || placed.high[axis] > placement.extent[axis]) return true;
    }
    return false;
  };
  return sticks_out(scan.label_box) || sticks_out(scan.mask_box);
}

PairPlacement place_grids(const ScanOutline& moving, const ScanOutline& fixed,
                          const Preprocessing& preprocessing,
                          const std::optional<Affine>& fixed_to_moving_lps) {
  const Orientation orientation = preprocessing.orientation.value_or(orientation_of(fixed.grid));
  const auto oriented = [&](const ScanOutline& scan) {
    return preprocessing.as_stored ? scan.grid
                                   : reoriented(scan.grid, orientation, preprocessing.slice_axis);
  };
  const auto fit = [&](const ScanOutline& scan, Extent shape) {
    return fitted(scan, oriented(scan), shape, preprocessing, oriented(fixed).spacing_mm());
  };

  if (preprocessing.prealignment == Prealignment::to_template) {
    const Grid grid =
        around_origin(preprocessing.fixed_shape,
                      preprocessing.spacing_mm.value_or(oriented(fixed).spacing_mm()), orientation);
    const auto over = [&](const ScanOutline& scan) {
      return Placement{grid.extent,
                       scan.from_template.value_or(Affine::translation(scan.grid.centre_lps())) *
                           grid.voxel_to_lps};
    };
    if (fixed_to_moving_lps)
      return {{grid.extent, *fixed_to_moving_lps * over(fixed).voxel_to_lps}, over(fixed)};
    return {over(moving), over(fixed)};
  }
  PairPlacement pair{.fixed = fit(fixed, preprocessing.fixed_shape)};
  if (fixed_to_moving_lps || preprocessing.first_guess == Alignment::header) {
    const Affine to_moving = fixed_to_moving_lps.value_or(Affine{});
    pair.moving = {pair.fixed.extent, to_moving * pair.fixed.voxel_to_lps};
    if (preprocessing.moving_shape != pair.fixed.extent)
      pair.moving = resized(pair.moving, preprocessing.moving_shape);
    return pair;
  }
  pair.moving = fit(moving, preprocessing.moving_shape);
  if (preprocessing.first_guess == Alignment::mass) {
    const Vec3 centre_network = pair.fixed.lps_to_voxel()(fixed.centre_of_mass_lps);
    Affine& map = pair.moving.voxel_to_lps;
    map = Affine::translation(moving.centre_of_mass_lps - map(centre_network)) * map;
  }
  return pair;
}

}  // namespace voxwarp
