#include "models/segmenter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/device.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/classes.h"
#include "core/ops/rearrange.h"
#include "core/ops/warp.h"
#include "core/tape.h"

namespace voxwarp {
namespace {

constexpr int kHiddenChannels = 32;

ConvSpec mixing(const std::vector<int>& channels) {
  const auto levels = static_cast<std::ptrdiff_t>(std::min(channels.size(), Segmenter::kLevels));
  return {.inputs = std::reduce(channels.begin(), channels.begin() + levels),
          .outputs = kHiddenChannels,
          .window = 1,
          .options = {.in_float32 = true},
          .init = WeightInit::fan_in};
}

ParameterSpec weights(std::string name, const Shape& shape, double noise) {
  return {std::move(name), shape, ParameterSpec::Form::convolution, {.noise = noise}};
}

/// The background starts as likely as all the other classes together, and then some. A class that
/// starts by covering it gets almost no gradient from Dice.
ParameterSpec class_bias(int classes) {
  return {.name = "bias",
          .shape = Shape::vector(classes),
          .initial = {{-1 - std::log(static_cast<float>(classes))}}};
}

/// `x` itself, unless it has one sample and more are wanted.
Tensor repeated(const Tensor& x, int samples) {
  Tensor all = x;
  while (all.batch() < samples) all = join_samples(all, x);
  return all;
}

}  // namespace

Extent lattice_of(Extent grid, int classes) {
  // A voxel costs about as much as a hundred classes do, whatever their number.
  const double most = std::min(3e6 / (classes + 100), static_cast<double>(grid.voxels()) / 4);
  Extent lattice = grid;
  while (lattice.voxels() > 1 && static_cast<double>(lattice.voxels()) > most) {
    const auto share = [&](int axis) { return (lattice[axis] - 1.0) / grid[axis]; };
    constexpr std::array kAxes{0, 1, 2};
    --lattice[*std::ranges::max_element(kAxes, {}, share)];
  }
  return lattice;
}

Tensor on_lattice(const Tensor& volume, Extent grid, Extent lattice) {
  return map_axes(volume, "lattice " + to_string(lattice) + " of " + to_string(grid),
                  [&](int axis) {
                    AxisMatrix picks(lattice[axis], grid[axis]);
                    for (int n = 0; n < lattice[axis]; ++n)
                      picks(n, (2 * n + 1) * grid[axis] / (2 * lattice[axis])) = 1;
                    return picks * AxisMatrix::linear_resize(volume.extent()[axis], grid[axis]);
                  });
}

void describe(Keys& keys, SegmenterOptions& options, Extent grid) {
  const auto describe_extent = [](Keys& own, std::string_view key, Extent& extent, Extent most) {
    own.value(key, extent);
    if (extent.i > most.i || extent.j > most.j || extent.k > most.k)
      own.reject(key, "expected at most " + to_string(most));
  };
  describe_extent(keys, "places", options.places, Extent::cube(256));
  if (!keys.present("detail", options.detail)) return;
  Keys& own = keys.section("detail");
  auto& [zoom, patch, channels] = *options.detail;
  own.require("zoom");
  describe_extent(own, "zoom", zoom, Extent::cube(16));
  for (int axis = 0; axis < 3 && own.is_reading(); ++axis)
    patch[axis] = std::min(patch[axis], grid[axis]);
  describe_extent(own, "patch", patch, grid);
  own.value("channels", channels);
  if (channels.empty() || channels.size() > 4 || std::ranges::min(channels) < 1 ||
      std::ranges::max(channels) > 1024)
    own.reject("channels", "expected 1 to 4 channel counts, each from 1 to 1024");
}

Segmenter::Segmenter(const Scope& scope, const SegmenterOptions& options,
                     const std::vector<int>& channels, const DataSetup& data)
    : options_(options),
      grid_(data.fixed_extent),
      classes_(data.labels.classes),
      mix_(scope / "mix", mixing(channels)),
      place_(scope.declare(weights("place", {1, options.places, kHiddenChannels}, 0))),
      mix_bias_((scope / "mix").declare({.name = "bias", .shape = Shape::vector(kHiddenChannels)})),
      weight_(scope.declare(
          weights("weight", {classes_, {}, kHiddenChannels}, 1 / std::sqrt(kHiddenChannels)))),
      bias_(scope.declare(class_bias(classes_))) {
  if (options.detail)
    detail_.emplace(scope / "detail", options.detail->channels, data.channels, kHiddenChannels);
}

Tensor Segmenter::hidden(const std::vector<Tensor>& levels,
                         const std::function<Tensor(const Tensor&)>& sampled) const {
  Tensor features = sampled(levels[0]);
  for (std::size_t level = 1; level < std::min(levels.size(), kLevels); ++level)
    features = join_channels(features, sampled(levels[level]));
  // At a tenfold scale, the optimiser's small steps fill it within a few hundred of them.
  const Tensor place = sampled(scale(*place_, 10));
  return add_bias(add(mix_(features), repeated(place, features.batch())), *mix_bias_, kLeaky);
}

Tensor Segmenter::hidden(const std::vector<Tensor>& levels, Extent lattice) const {
  return hidden(levels, [&](const Tensor& volume) { return on_lattice(volume, grid_, lattice); });
}

Tensor Segmenter::under(const Tensor& patch, const Tensor& corner, const Tensor& volume) const {
  const Extent zoom = options_.detail.value().zoom;
  const Extent block{patch.extent().i / zoom.i, patch.extent().j / zoom.j,
                     patch.extent().k / zoom.k};
  std::array<float, 3> ratios{};
  std::vector<float> theta(12);
  for (int axis = 0; axis < 3; ++axis) {
    ratios[axis] = static_cast<float>(volume.extent()[axis]) / static_cast<float>(grid_[axis]);
    theta[4 * static_cast<std::size_t>(axis)] = ratios[axis];
    theta[9 + axis] = (ratios[axis] - 1) / 2;
  }
  Device& device = patch.device();
  const Tensor map = device.cached<Tensor>(
      "voxels of " + to_string(grid_) + " in " + to_string(volume.extent()),
      [&] { return Tensor::from_host(device, Shape::per_sample(1, 12), theta); });
  const Tensor field = add(affine_field(repeated(map, patch.batch()), block),
                           resize(scale_components(corner, ratios), block));
  return warp(repeated(volume, patch.batch()), field, Outside::border);
}

Tensor Segmenter::probabilities(const std::vector<Tensor>& levels) const {
  return foreground_softmax(
      add_bias(convolve(hidden(levels, lattice_of(grid_, classes_)), *weight_), *bias_));
}

Tensor Segmenter::probabilities(const std::vector<Tensor>& levels, const Tensor& patch,
                                const Tensor& corner) const {
  const Tensor context = [&] {
    // What this tape records is dropped with it.
    const Tape unplayed;
    return hidden(levels, [&](const Tensor& volume) { return under(patch, corner, volume); })
        .detached();
  }();
  const Extent extent = patch.extent();
  const Extent lattice = lattice_of(extent, classes_);
  const DetailNet& detail = detail_.value();
  const Tensor features =
      on_lattice(detail.features(patch, cast(context, patch.dtype())), extent, lattice);
  const Tensor corrected = add(on_lattice(context, extent, lattice), detail.correction(features));
  return foreground_softmax(
      add_bias(convolve(corrected, (*weight_).detached()), (*bias_).detached()));
}

Tensor Segmenter::classes(const Tensor& context, Extent extent) const {
  return likeliest_class({context, *weight_, *bias_}, extent);
}

Tensor Segmenter::classes(const Tensor& context, const Tensor& patch, const Tensor& corner) const {
  const Tensor own = under(patch, corner, context);
  const DetailNet& detail = detail_.value();
  const Tensor correction = detail.correction(detail.features(patch, cast(own, patch.dtype())));
  return classes(add(resize(own, patch.extent()), correction), patch.extent());
}

}  // namespace voxwarp
