#include "data/preprocess/scan_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "core/launch.h"
#include "core/log.h"
#include "core/memory_pool.h"
#include "core/ops/placing_kernel.h"
#include "core/ops/resample_kernel.h"
#include "data/geometry/grid.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

using kernels::Reading;

/// A placed volume's grid has the affine part of the distortion.
Grid network_grid_of(const ScanPlan& plan) {
  return {plan.placement.extent, plan.placement.voxel_to_lps * plan.distortion.affine};
}

Grid grid_of(const ScanPlan& plan) {
  const Grid whole = network_grid_of(plan);
  return plan.window ? Grid{plan.window->extent, whole.voxel_to_lps * plan.window->voxel_to_lps}
                     : whole;
}

Shape shape_of(const Image& volume) { return {1, volume.extent(), volume.channels}; }

void check_label(const ScanPlan& plan) {
  const Scan& scan = *plan.scan;
  const int channels = scan.label.value().channels;
  if (plan.label_kind != LabelKind::masks && channels > 1) {
    throw InputError("the label of {} is a stack of masks\n  dataset.labels expects a map of ids",
                     scan.name);
  }
  if (plan.label_kind == LabelKind::masks && plan.label_index >= channels) {
    throw InputError("the label of {} has {} masks, but its partner has at least {}", scan.name,
                     channels, plan.label_index + 1);
  }
}

/// Raises fractions of the range to the power `gamma`. It is a table over the fraction's square
/// root, against which the curve has no steep start. No tensor if it would change nothing.
Tensor gamma_curve(Device& device, ValueRange range, double gamma) {
  constexpr int kPieces = 2048;
  if (gamma == 1 || !(range.high > range.low)) return {};
  std::vector<float> points(kPieces + 1);
  for (int n = 0; n <= kPieces; ++n) {
    points[n] = range.low + (range.high - range.low) * std::pow(static_cast<float>(n) / kPieces,
                                                                static_cast<float>(2 * gamma));
  }
  return Tensor::from_host(device, Shape::vector(kPieces + 1), points);
}

/// ids[n] becomes the class n + 1. `swapped` holds pairs of ids whose classes change places.
void to_classes(Device& device, Extent extent, float* values, const Image& label_map,
                const std::vector<LabelId>& ids, const std::vector<LabelId>& swapped) {
  std::vector<float> classes(ids.size());
  std::iota(classes.begin(), classes.end(), 1.0F);
  const auto place_of = [&](LabelId id) { return std::ranges::find(ids, id) - ids.begin(); };
  for (std::size_t n = 0; n < swapped.size(); n += 2)
    std::swap(classes.at(place_of(swapped[n])), classes.at(place_of(swapped[n + 1])));

  // By the value that the map stores for an id.
  std::map<float, float> class_of{{0.0F, 0.0F}};
  const std::vector<LabelId>& large = label_map.large_ids;
  for (std::size_t n = 0; n < (large.empty() ? ids : large).size(); ++n) {
    const auto value = static_cast<float>(large.empty() ? ids[n] : static_cast<LabelId>(n + 1));
    const auto found = std::ranges::lower_bound(ids, label_map.id_of(value));
    if (found != ids.end() && *found == label_map.id_of(value))
      class_of[value] = classes[found - ids.begin()];
  }
  const auto count = static_cast<int>(class_of.size());
  std::vector<float> rows(2 * class_of.size());
  for (std::size_t n = 0; const auto& [value, its_class] : class_of) {
    rows[n] = value;
    rows[count + n++] = its_class;
  }
  const Tensor table = Tensor::from_host(device, Shape::per_sample(2, count), rows);
  launch(device, {1, extent, 1},
         kernels::ToClasses{values, table.data(), table.data() + count, count});
}

}  // namespace

PlacedScan without_values(ScanPlan plan) {
  const Scan& scan = *plan.scan;
  const Grid grid = grid_of(plan);
  PlacedScan outline{scan.name, {grid, scan.image.channels}};
  outline.image.timing = scan.image.timing;
  if (scan.label && (plan.label_kind == LabelKind::masks || !plan.label_ids.empty())) {
    check_label(plan);
    outline.label = Image{grid, 1};
  }
  if (scan.mask && !plan.window) outline.mask = Image{grid, 1};
  if (plan.distortion.appearance.changes_anything()) outline.seen = outline.image;
  if (!scan.points_lps.empty() && !plan.window) {
    outline.points = Transform(plan.placement.lps_to_voxel())
                         .then(plan.distortion.transform().inverse())(scan.points_lps);
  }
  outline.plan = std::make_shared<const ScanPlan>(std::move(plan));
  return outline;
}

PlacedScan plan_scan(const Scan& scan, const std::vector<IntensityMap>& intensities,
                     const Placement& placement, const Preprocessing& preprocessing,
                     int label_index, const Distortion& distortion) {
  const std::shared_ptr<const Scan> borrowed(std::shared_ptr<void>(), &scan);
  return without_values({borrowed, intensities, placement, distortion, preprocessing.label_kind,
                         preprocessing.label_ids, label_index});
}

ResidentScans::ResidentScans(Device& device)
    : device_(device),
      capacity_bytes_(device.own_bytes() / 8),
      loan_(device.memory().when_short([this] {
        if (!entries_.empty())
          log_warning("{} is short of memory, so it uploads each scan anew, which is slower",
                      device_.name());
        entries_.clear();
        capacity_bytes_ = 0;
      })) {}

Tensor ResidentScans::find(const std::shared_ptr<const Scan>& scan, const Image& volume) {
  if (const auto found = entries_.find(&volume);
      found != entries_.end() && !found->second.scan.expired())
    return found->second.values;
  std::erase_if(entries_, [](const auto& entry) { return entry.second.scan.expired(); });
  std::size_t bytes = volume.values.size() * sizeof(float);
  for (const auto& [image, entry] : entries_) bytes += entry.values.bytes();
  if (scan.use_count() == 0 || bytes > capacity_bytes_) return {};
  Tensor values = Tensor::from_host(device_, shape_of(volume), volume.values);
  if (capacity_bytes_ > 0) entries_[&volume] = {scan, values};
  return values;
}

void carry_out(const ScanPlan& plan, const PlacedAddresses& into, Device* device,
               ResidentScans* resident) {
  const Scan& scan = *plan.scan;
  const Distortion& distortion = plan.distortion;
  const Grid grid = grid_of(plan);
  const Transform distort =
      Transform(network_grid_of(plan).lps_to_voxel()).then(distortion.transform());
  Device& own = device_or_host(device);
  const auto sample = [&](float* out, Sampled source) {
    // A point midway between two voxels takes the one further along the network's axis, and so the
    // same one however the file orders its own axes.
    const double nudge = source.reading == Reading::nearest ? 1e-3 : 0;
    const Tensor values = resident != nullptr ? resident->find(plan.scan, source.image) : Tensor();
    source.resident = values.data();
    const Transform to_scan(plan.placement.voxel_to_lps * Affine::translation(Vec3::all(nudge)));
    resample_into(out, source, distort.then(to_scan), grid, device);
  };
  const auto place_classes = [&](float* out, const Image& label_map,
                                 const std::vector<LabelId>& ids,
                                 const std::vector<LabelId>& swapped) {
    sample(out, {label_map, Reading::nearest});
    to_classes(own, grid.extent, out, label_map, ids, swapped);
  };

  // The space around the image is clipped to the lowest scaled value.
  sample(into.image, {scan.image, Reading::linear, -std::numeric_limits<float>::infinity()});
  const Shape shape{1, grid.extent, scan.image.channels};
  const Tensor padding =
      into.seen != nullptr ? Tensor::uninitialised(own, shape, DType::uint8) : Tensor();
  for (int c = 0; c < shape.channels; ++c) {
    const auto& [origin, width, shift, bounds] = plan.intensities.at(c);
    const Tensor gamma = gamma_curve(own, bounds, distortion.gamma);
    launch(own, shape.with_channels(1),
           kernels::ScaleIntensities{into.image + c,
                                     padding ? padding.data<std::uint8_t>() + c : nullptr,
                                     shape.channels,
                                     origin,
                                     width,
                                     shift,
                                     bounds.low,
                                     bounds.high,
                                     {gamma.data(), gamma.channels() - 1}});
  }
  const bool has_masks = plan.label_kind == LabelKind::masks;
  if (into.label != nullptr && has_masks) {
    sample(into.label, {scan.label.value(), Reading::mask, 0, plan.label_index, 1});
  } else if (into.label != nullptr) {
    place_classes(into.label, scan.label.value(), plan.label_ids, distortion.swapped_ids);
  }
  if (into.seen != nullptr) {
    change_appearance({shape, into.image, has_masks ? nullptr : into.label,
                       padding.data<std::uint8_t>(), into.seen},
                      plan.intensities[0].bounds, distortion.appearance, device);
  }
  if (into.mask != nullptr) place_classes(into.mask, scan.mask.value(), {1}, {});
}

PlacedScan with_values(PlacedScan outline, Device* device) {
  const bool is_on_host = device == nullptr || device->kind() == DeviceKind::cpu;
  std::vector<std::pair<Image*, Tensor>> on_device;
  const auto address_for = [&](Image& volume) {
    if (!is_on_host)
      return on_device.emplace_back(&volume, Tensor::uninitialised(*device, shape_of(volume)))
          .second.data();
    volume.values.resize(shape_of(volume).elements());
    return volume.values.data();
  };
  const auto if_any = [&](std::optional<Image>& volume) {
    return volume ? address_for(*volume) : nullptr;
  };
  check_grid(outline.image.grid, "the result");
  if (device != nullptr) device->make_current();
  carry_out(*std::exchange(outline.plan, {}),
            {address_for(outline.image), if_any(outline.label), if_any(outline.mask),
             if_any(outline.seen)},
            device);
  for (const auto& [volume, values] : on_device) volume->values = values.to_host();
  if (outline.patch)
    outline.patch = std::make_shared<const PlacedScan>(with_values(*outline.patch, device));
  return outline;
}

}  // namespace voxwarp
