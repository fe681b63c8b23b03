#include "data/preprocess/placed_pair.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/log.h"
#include "data/transform/interpolation.h"

namespace voxwarp::data {
namespace {

/// Fills `placement` with `sample(point)` wherever it lies over `source`, which reaches half a
/// voxel beyond its outermost centres, and with `outside` elsewhere.
template <class Sample>
Volume place_volume(const Grid& source, const Placement& placement, const Distortion& distortion,
                    float outside, const Sample& sample) {
  const Extent shape = placement.extent;
  RowCoordinates row(shape, distortion, source.lps_to_voxel() * placement.voxel_to_lps);
  const std::span<const float> x = row.along(0);
  const std::span<const float> y = row.along(1);
  const std::span<const float> z = row.along(2);
  const auto within = [](float at, int size) {
    return at >= -0.5F && at < static_cast<float>(size) - 0.5F;
  };
  const Extent extent = source.extent;
  Volume placed = Volume::filled({shape, placement.voxel_to_lps * distortion.affine}, outside);
  for (int k = 0; k < shape.k; ++k) {
    for (int j = 0; j < shape.j; ++j) {
      row.move_to(j, k);
      float* values = &placed.at(0, j, k);
      for (int i = 0; i < shape.i; ++i) {
        if (within(z[i], extent.k) && within(y[i], extent.j) && within(x[i], extent.i)) {
          values[i] = sample(Vec3{x[i], y[i], z[i]});
        }
      }
    }
  }
  return placed;
}

Volume place_image(const Volume& image, const IntensityMap& intensity, const Placement& placement,
                   const Distortion& distortion) {
  const float low = intensity.bounds.low;
  const float width = intensity.bounds.high - low;
  Volume placed = place_volume(image.grid, placement, distortion, low, [&](const Vec3& point) {
    return intensity(
        static_cast<float>(Cell(image.extent(), 1, point).interpolate(image.values.data())));
  });
  if (distortion.gamma == 1) return placed;
  const auto gamma = static_cast<float>(distortion.gamma);
  for (float& value : placed.values) {
    if (value > low) value = low + width * std::pow((value - low) / width, gamma);
  }
  return placed;
}

/// The nearest voxel's `read(value)`. A point midway between two voxels takes the one further along
/// the network's axis, and so the same one however the file orders its own axes.
template <class Read>
Volume place_nearest(const Volume& volume, const Placement& placement, const Distortion& distortion,
                     const Read& read) {
  Placement nudged = placement;
  nudged.voxel_to_lps = placement.voxel_to_lps * Affine::translation(Vec3::all(1e-3));
  Volume placed = place_volume(volume.grid, nudged, distortion, 0, [&](const Vec3& point) {
    return read(volume.values[nearest_offset(volume.extent(), point)]);
  });
  placed.grid.voxel_to_lps = placement.voxel_to_lps * distortion.affine;
  return placed;
}

Volume place_label(const Scan& scan, const Placement& placement, const Preprocessing& preprocessing,
                   int label_index, const Distortion& distortion) {
  const Volume& label = *scan.label;
  if (preprocessing.label_kind == LabelKind::masks) {
    if (label_index >= label.channels) {
      throw InputError("the label of {} has {} masks, but its partner has at least {}", scan.name,
                       label.channels, label_index + 1);
    }
    const auto as_mask = [](float value) { return std::min(std::abs(value), 1.0F); };
    return place_volume(label.grid, placement, distortion, 0, [&](const Vec3& point) {
      const Cell cell(label.extent(), label.channels, point);
      return static_cast<float>(cell.interpolate(&label.values[label_index], as_mask));
    });
  }
  if (label.channels > 1) {
    throw InputError("the label of {} is a stack of masks\n  dataset.labels expects a map of ids",
                     scan.name);
  }
  const std::vector<int>& ids = preprocessing.label_ids;
  return place_nearest(label, placement, distortion, [&](float id) {
    if (id == 0) return 0.0F;
    const auto found = std::ranges::lower_bound(ids, static_cast<int>(id));
    const bool is_used = found != ids.end() && static_cast<float>(*found) == id;
    return is_used ? static_cast<float>(found - ids.begin() + 1) : 0.0F;
  });
}

}  // namespace

PlacedScan place_scan(const Scan& scan, const IntensityMap& intensity, const Placement& placement,
                      const Preprocessing& preprocessing, int label_index,
                      const Distortion& distortion) {
  PlacedScan placed{.name = scan.name,
                    .image = place_image(scan.image, intensity, placement, distortion)};
  if (scan.label && preprocessing.classes() > 0) {
    placed.label = place_label(scan, placement, preprocessing, label_index, distortion);
  }
  if (scan.mask) placed.mask = place_nearest(*scan.mask, placement, distortion, std::identity{});
  const Affine lps_to_network = placement.lps_to_voxel();
  for (const Vec3& point : scan.points_lps) {
    placed.points.push_back(distortion.carry(lps_to_network(point), placement.extent));
  }
  return placed;
}

PlacedPair place_pair(const Scan& moving, const Scan& fixed, const Preprocessing& preprocessing,
                      const PlacingOptions& options) {
  const ScanOutline moving_outline = outline_of(moving, preprocessing);
  const ScanOutline fixed_outline = outline_of(fixed, preprocessing);
  const PairPlacement grids =
      place_grids(moving_outline, fixed_outline, preprocessing, options.fixed_to_moving_lps);
  const auto place = [&](const Scan& scan, const ScanOutline& outline, const Placement& grid) {
    if (cuts_off(grid, outline)) {
      log_warning("the network's grid cuts off part of the label or mask of {}", scan.name);
    }
    return place_scan(scan, outline.intensity, grid, preprocessing, options.label_index, {});
  };
  return {place(moving, moving_outline, grids.moving), place(fixed, fixed_outline, grids.fixed)};
}

void warn_if_unlike_training(const Scan& scan, const Preprocessing& preprocessing) {
  if (!preprocessing.training_ranges) return;
  const TrainingRanges own = TrainingRanges::of(scan.image);
  const auto compare = [&](ValueRange TrainingRanges::*member, float tolerated_factor,
                           std::string_view what, std::string_view unit) {
    const float value = (own.*member).low;
    const ValueRange seen = *preprocessing.training_ranges.*member;
    if (value * tolerated_factor >= seen.low && value <= seen.high * tolerated_factor) return;
    log_warning(
        "{} is unlike the training images: its {} is {:.4g}{}, and theirs {:.4g} to {:.4g}{}",
        scan.name, what, value, unit, seen.low, seen.high, unit);
  };
  compare(&TrainingRanges::voxel_mm, 1.5F, "mean voxel spacing", " mm");
  compare(&TrainingRanges::size_mm, 1.3F, "mean extent", " mm");
  // Only a window depends on the units; the other scalings absorb a scanner's gain.
  const bool has_units = preprocessing.intensity.kind == IntensityScaling::Kind::window;
  compare(&TrainingRanges::contrast, has_units ? 2.0F : 10.0F, "range of intensities", "");
}

}  // namespace voxwarp::data
