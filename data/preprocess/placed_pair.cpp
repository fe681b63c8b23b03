#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/error.h"
#include "core/log.h"
#include "data/preprocess/placement.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

/// Scales one channel, and raises it to the power `gamma` as fractions of its range.
void scale_channel(Image& image, int channel, const IntensityMap intensity, double gamma) {
  const auto change_each = [&](const auto& change) {
    for (Index n = channel; n < std::ssize(image.values); n += image.channels) {
      image.values[n] = change(image.values[n]);
    }
  };
  change_each(intensity);
  const float low = intensity.bounds.low;
  const float width = intensity.bounds.high - low;
  if (gamma == 1 || !(width > 0)) return;
  // A table over the fraction's square root, against which the curve has no steep start.
  constexpr int kSteps = 2048;
  std::array<float, kSteps + 2> table;
  for (std::size_t n = 0; n < table.size(); ++n) {
    table[n] =
        low + width * std::pow(static_cast<float>(n) / kSteps, static_cast<float>(2 * gamma));
  }
  change_each([=](float value) { return kSteps * std::sqrt((value - low) / width); });
  change_each([&](float at) {
    const int below = static_cast<int>(at);
    return table[below] + (at - static_cast<float>(below)) * (table[below + 1] - table[below]);
  });
}

/// n + 1 for ids[n], and 0 for any other value. `ids` are in rising order.
Image to_classes(Image label_map, const std::vector<LabelId>& ids) {
  float id = 0;
  float its_class = 0;
  for (float& value : label_map.values) {
    if (value != id) {
      id = value;
      const auto found = std::ranges::lower_bound(ids, label_map.id_of(id));
      const bool is_used =
          found != ids.end() && *found == label_map.id_of(id) && id == std::round(id);
      its_class = is_used ? static_cast<float>(found - ids.begin() + 1) : 0;
    }
    value = its_class;
  }
  label_map.large_ids.clear();
  return label_map;
}

/// `swapped` holds pairs of `ids`.
void swap_classes(Image& classes, const std::vector<LabelId>& ids,
                  const std::vector<LabelId>& swapped) {
  std::vector<float> becomes(ids.size() + 1);
  std::iota(becomes.begin(), becomes.end(), 0.0F);
  const auto class_of = [&](LabelId id) { return std::ranges::find(ids, id) - ids.begin() + 1; };
  for (std::size_t n = 0; n < swapped.size(); n += 2)
    std::swap(becomes.at(class_of(swapped[n])), becomes.at(class_of(swapped[n + 1])));
  for (float& value : classes.values) value = becomes[static_cast<std::size_t>(value)];
}

void check_label(const Scan& scan, const Preprocessing& preprocessing, int label_index) {
  const int channels = scan.label->channels;
  if (preprocessing.label_kind != LabelKind::masks && channels > 1) {
    throw InputError("the label of {} is a stack of masks\n  dataset.labels expects a map of ids",
                     scan.name);
  }
  if (preprocessing.label_kind == LabelKind::masks && label_index >= channels) {
    throw InputError("the label of {} has {} masks, but its partner has at least {}", scan.name,
                     channels, label_index + 1);
  }
}

}  // namespace

PlacedScan place_scan(const Scan& scan, const std::vector<IntensityMap>& intensities,
                      const Placement& placement, const Preprocessing& preprocessing,
                      int label_index, const Distortion& distortion, Device* device) {
  const Transform distort = distortion.transform();
  // A placed volume's grid has the affine part of the distortion, so the transform undoes that.
  const Grid grid{placement.extent, placement.voxel_to_lps * distortion.affine};
  const auto to_scan = [&](double nudge) {
    return Transform(grid.lps_to_voxel())
        .then(distort)
        .then(Transform(placement.voxel_to_lps * Affine::translation(Vec3::all(nudge))));
  };
  const auto place_classes = [&](const Image& label_map, const std::vector<LabelId>& ids) {
    // A point midway between two voxels takes the one further along the network's axis, and so the
    // same one however the file orders its own axes.
    constexpr double kNudge = 1e-3;
    return to_classes(
        resample(label_map, to_scan(kNudge), grid, {Interpolation::nearest, 0, device}), ids);
  };

  // The space around the image is clipped to the lowest scaled value.
  constexpr float kBelowAll = -std::numeric_limits<float>::infinity();
  PlacedScan placed{scan.name,
                    resample(scan.image, to_scan(0), grid, {.fill = kBelowAll, .device = device})};
  std::vector<std::uint8_t> is_padding(
      distortion.appearance.changes_anything() ? placed.image.values.size() : 0);
  for (std::size_t n = 0; n < is_padding.size(); ++n)
    is_padding[n] = placed.image.values[n] == kBelowAll;
  for (int c = 0; c < scan.image.channels; ++c) {
    scale_channel(placed.image, c, intensities.at(c), distortion.gamma);
  }
  if (scan.label && preprocessing.classes() > 0) {
    check_label(scan, preprocessing, label_index);
    placed.label = preprocessing.label_kind == LabelKind::masks
                       ? resample_mask(*scan.label, label_index, to_scan(0), grid, device)
                       : place_classes(*scan.label, preprocessing.label_ids);
  }
  const bool has_classes = placed.label && preprocessing.label_kind == LabelKind::classes;
  if (has_classes && !distortion.swapped_ids.empty())
    swap_classes(*placed.label, preprocessing.label_ids, distortion.swapped_ids);
  if (!is_padding.empty()) {
    placed.seen =
        with_appearance(placed.image, intensities[0].bounds, has_classes ? &*placed.label : nullptr,
                        is_padding, distortion.appearance);
  }
  if (scan.mask) placed.mask = place_classes(*scan.mask, {1});
  if (!scan.points_lps.empty()) {
    placed.points = Transform(placement.lps_to_voxel()).then(distort.inverse())(scan.points_lps);
  }
  return placed;
}

PlacedPair place_pair(const Scan& moving, const Scan& fixed, const Preprocessing& preprocessing,
                      const PlacingOptions& options) {
  const auto outline_for = [&](const Scan& scan) {
    ScanOutline outline = outline_of(scan, preprocessing);
    if (preprocessing.align == Align::to_template)
      set_in_template(outline, scan, preprocessing,
                      options.find_in_template(scan.image, outline.intensities[0]));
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
