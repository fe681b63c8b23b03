#include "engine/groups/label_fusion.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/losses/voxelwise.h"
#include "data/io/limits.h"
#include "data/volume.h"
#include "engine/batches.h"
#include "engine/optimisation/contrast.h"
#include "engine/optimisation/working_pair.h"

namespace voxwarp {
namespace {

// Gaussians, in voxels of the finest axis.
/// A wide patch says how well an atlas fits there, and a narrow one which of its voxels does.
constexpr double kWidePatch = 3;
constexpr double kNarrowPatch = 0.6;
/// Within which the scans are given the same mean and spread, which takes out any bias field.
constexpr double kSurroundings = 8;

/// Thicker slices than this hold other anatomy than their neighbours.
constexpr double kThickestSearched = 2;

}  // namespace

void add_ids_of(const Image& label, const std::string& name, std::vector<LabelId>& ids) {
  if (!is_label_map(label)) {
    throw InputError(
        "{} is a soft mask or a stack of masks, and only label maps can be fused\n  save it as one "
        "map of "
        "whole-number ids",
        name);
  }
  std::vector<LabelId> all;
  std::ranges::set_union(ids, label_ids(label), std::back_inserter(all));
  if (std::ssize(all) > kMostLabelIds) {
    throw InputError("with {}, the labels have {} different ids, and the limit is {}", name,
                     all.size(), kMostLabelIds);
  }
  ids = std::move(all);
}

LabelFusion::LabelFusion(const Scan& target, std::vector<LabelId> ids, Device& device,
                         Search search)
    : grid_(target.image.grid),
      ids_(std::move(ids)),
      device_(device),
      search_(search),
      target_(scaled(target, {})),
      votes_(device, grid_.extent) {
  double finest_mm = HUGE_VAL;
  for (int axis = 0; axis < 3; ++axis) {
    thickness_[axis] = grid_.extent[axis] > 1 ? grid_.spacing_mm()[axis] : 1e30;
    finest_mm = std::min(finest_mm, thickness_[axis]);
  }
  thickness_ = (1 / finest_mm) * thickness_;
}

void LabelFusion::add(const Scan& atlas, const Transform& transform) {
  const Tensor classes = classes_of(atlas.label.value(), transform);
  const Tensor covered = indicator(classes, 0, HUGE_VALF);
  const PairBatch pair = with_matched_contrast(
      {.moving = {.image = scaled(atlas, transform)}, .fixed = {.image = target_, .mask = covered}},
      Tensor::zeros(device_, {1, grid_.extent, 3}), {}, [&](const PairBatch& choice) {
        return mean_squared_difference(standardised(choice.fixed.image),
                                       standardised(choice.moving.image), covered);
      });
  const Tensor fixed = standardised(pair.fixed.image);
  const Tensor moving = standardised(pair.moving.image);
  const Tensor squares = shifted_squares(fixed, moving, {0, 0, 0});
  std::vector<Votes::Candidate> candidates{{{0, 0, 0}, blurred(squares, kNarrowPatch)}};
  for (int axis = 0; axis < 3 && search_ == Search::neighbours; ++axis) {
    if (thickness_[axis] >= kThickestSearched) continue;
    for (const int step : {-1, 1}) {
      Extent shift{0, 0, 0};
      shift[axis] = step;
      candidates.push_back({shift, blurred(shifted_squares(fixed, moving, shift), kNarrowPatch)});
    }
  }
  votes_.cast(classes, blurred(squares, kWidePatch), candidates);
}

FusedLabels LabelFusion::result() const {
  const Image both = download_volume(votes_.count(), 0, grid_);
  FusedLabels fused{both.channel(0), both.channel(1)};
  if (std::ranges::any_of(ids_, [](LabelId id) { return std::abs(id) > LabelId{1} << 24; })) {
    fused.label.large_ids = ids_;
    return fused;
  }
  for (float& value : fused.label.values)
    value = value == 0 ? 0 : static_cast<float>(ids_[static_cast<std::size_t>(value) - 1]);
  return fused;
}

/// From 0 to 1.
Tensor LabelFusion::scaled(const Scan& scan, const Transform& transform) const {
  const std::vector<IntensityMap> maps =
      WorkingScan(scan, {IntensityScaling::Kind::robust}).intensities();
  const Image placed = scaled_by(
      maps, resample(scan.image, transform, grid_, {.fill = -HUGE_VALF, .device = &device_}));
  return Tensor::from_host(device_, {1, grid_.extent, placed.channels}, placed.values);
}

/// 0 for the background, n + 1 for ids_[n], and -1 for any other id or beyond the label.
Tensor LabelFusion::classes_of(const Image& label, const Transform& transform) const {
  Image classes{label.grid, 1, label.values};
  for (float& value : classes.values) {
    if (value == 0) continue;
    const auto found = std::ranges::lower_bound(ids_, label.id_of(value));
    const bool is_known = found != ids_.end() && *found == label.id_of(value);
    value = is_known ? static_cast<float>(found - ids_.begin() + 1) : -1;
  }
  return Tensor::from_host(
      device_, {1, grid_.extent, 1},
      resample(classes, transform, grid_, {Interpolation::label, -1, &device_}).values);
}

Tensor LabelFusion::blurred(const Tensor& x, double sigma) const {
  const Vec3 sigmas{sigma / thickness_.x, sigma / thickness_.y, sigma / thickness_.z};
  return map_axes(x, fmt::format("blur {} {} {}", sigmas.x, sigmas.y, sigmas.z), [&](int axis) {
    return AxisMatrix::filter(
        x.extent()[axis],
        gaussian_taps(sigmas[axis], static_cast<int>(std::lround(2 * sigmas[axis]))));
  });
}

/// With a mean of 0 and a variance of 1 in its surroundings, unless those are blank.
Tensor LabelFusion::standardised(const Tensor& image) const {
  // A wide blur loses nothing on a coarser grid.
  const Extent coarse = grid_.extent.halved().halved();
  const Tensor reach = blurred(filled(device_, {1, coarse, 1}, 1), kSurroundings / 4);
  const auto around = [&](const Tensor& x) {
    return divide_voxels(
        blurred(resize(resize(x, grid_.extent.halved()), coarse), kSurroundings / 4), reach);
  };
  const Tensor detail = combine(image, 1, resize(around(image), grid_.extent), -1);
  std::vector<float> gains = around(multiply_constants(detail, detail)).to_host();
  for (float& gain : gains) gain = 1 / std::sqrt(gain + 1e-3F);
  return multiply_constants(
      detail,
      resize(Tensor::from_host(device_, {1, coarse, image.channels()}, gains), grid_.extent));
}

}  // namespace voxwarp
