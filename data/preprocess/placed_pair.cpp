#include "data/preprocess/placed_pair.h"

#include "core/error.h"
#include "core/log.h"
#include "data/preprocess/sampling.h"

namespace voxwarp {
namespace {

Image place_label(const Scan& scan, const Placement& placement, const Preprocessing& preprocessing,
                  int label_index, const Distortion& distortion) {
  const Image& label = *scan.label;
  if (preprocessing.label_kind == LabelKind::masks) {
    if (label_index >= label.channels) {
      throw InputError("the label of {} has {} masks, but its partner has at least {}", scan.name,
                       label.channels, label_index + 1);
    }
    return sample_soft_mask(label, label_index, placement, distortion);
  }
  if (label.channels > 1) {
    throw InputError("the label of {} is a stack of masks\n  dataset.labels expects a map of ids",
                     scan.name);
  }
  return sample_classes(label, preprocessing.label_ids, placement, distortion);
}

}  // namespace

PlacedScan place_scan(const Scan& scan, const IntensityMap& intensity, const Placement& placement,
                      const Preprocessing& preprocessing, int label_index,
                      const Distortion& distortion) {
  PlacedScan placed{.name = scan.name,
                    .image = sample_image(scan.image, intensity, placement, distortion)};
  if (scan.label && preprocessing.classes() > 0) {
    placed.label = place_label(scan, placement, preprocessing, label_index, distortion);
  }
  if (scan.mask) placed.mask = sample_classes(*scan.mask, {1}, placement, distortion);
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

}  // namespace voxwarp
