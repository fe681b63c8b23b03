#include "core/log.h"

#include <cmath>
#include "data/preprocess/placement.h"
#include "data/preprocess/scan_plan.h"

namespace voxwarp {

PlacedScan place_scan(const Scan& scan, const std::vector<IntensityMap>& intensities,
                      const Placement& placement, const Preprocessing& preprocessing,
                      int label_index, const Distortion& distortion, Device* device) {
  return with_values(
      plan_scan(scan, intensities, placement, preprocessing, label_index, distortion), device);
}

PlacedPair place_pair(const Scan& moving, const Scan& fixed, const Preprocessing& preprocessing,
                      const PlacingOptions& options) {
  const auto outline_for = [&](const Scan& scan) {
    ScanOutline outline = outline_of(scan, preprocessing);
    if (preprocessing.prealignment == Prealignment::to_template)
      set_in_template(outline, scan, preprocessing,
                      options.find_in_template(scan.image, outline.intensities));
    return outline;
  };
  const ScanOutline moving_outline = outline_for(moving);
  const ScanOutline fixed_outline = outline_for(fixed);
  const PairPlacement grids =
      place_grids(moving_outline, fixed_outline, preprocessing, options.fixed_to_moving_lps);
  const auto place = [&](const Scan& scan, ScanOutline outline, const Placement& grid) {
    if (preprocessing.classes() == 0) outline.label_box.reset();
    if (cuts_off(grid, outline)) {
      log_warning("the network's grid cuts off part of the label or mask of {}", scan.name);
    }
    return place_scan(scan, outline.intensities, grid, preprocessing, options.label_index, {},
                      options.device);
  };
  return {place(moving, moving_outline, grids.moving), place(fixed, fixed_outline, grids.fixed)};
}

double warn_if_unlike_training(const Scan& scan, const Preprocessing& preprocessing) {
  if (!preprocessing.training_ranges) return 0;
  double most = 0;
  const TrainingRanges own = TrainingRanges::of(scan.image);
  const auto compare = [&](ValueRange TrainingRanges::*member, float tolerated_factor,
                           std::string_view what, std::string_view unit) {
    const float value = (own.*member).low;
    const ValueRange seen = *preprocessing.training_ranges.*member;
    const double ratio = std::max({1.0F, seen.low / value, value / seen.high});
    const double beyond = std::log(std::min(ratio, 1e6)) / std::log(tolerated_factor);
    most = std::max(most, beyond);
    if (beyond <= 1) return;
    log_warning(
        "{} is unlike the training images: its {} is {:.4g}{}, and theirs {:.4g} to {:.4g}{}",
        scan.name, what, value, unit, seen.low, seen.high, unit);
  };
  compare(&TrainingRanges::voxel_mm, 1.5F, "mean voxel spacing", " mm");
  compare(&TrainingRanges::size_mm, 1.3F, "mean extent", " mm");
  // Only a window depends on the units; the other scalings absorb a scanner's gain.
  const bool has_units = preprocessing.intensity.kind == IntensityScaling::Kind::window;
  compare(&TrainingRanges::contrast, has_units ? 2.0F : 10.0F, "range of intensities", "");
  return most;
}

}  // namespace voxwarp
