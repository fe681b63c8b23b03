#include "models/segmenter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/classes.h"
#include "core/ops/rearrange.h"

namespace voxwarp {
namespace {

constexpr int kHiddenChannels = 32;
constexpr Rectifier kLeaky = Rectifier::leaky(0.2F);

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

Segmenter::Segmenter(const Scope& scope, const std::vector<int>& channels, Extent grid, int classes)
    : grid_(grid),
      lattice_(lattice_of(grid, classes)),
      mix_(scope / "mix", mixing(channels)),
      place_(scope.declare(
          weights("place", {1, grid.halved().halved().halved(), kHiddenChannels}, 0))),
      mix_bias_((scope / "mix").declare({.name = "bias", .shape = Shape::vector(kHiddenChannels)})),
      weight_(scope.declare(
          weights("weight", {classes, {}, kHiddenChannels}, 1 / std::sqrt(kHiddenChannels)))),
      bias_(scope.declare(class_bias(classes))) {}

Tensor Segmenter::hidden(const std::vector<Tensor>& levels, Extent lattice) const {
  Tensor features = on_lattice(levels[0], grid_, lattice);
  for (std::size_t level = 1; level < std::min(levels.size(), kLevels); ++level)
    features = join_channels(features, on_lattice(levels[level], grid_, lattice));
  // At a tenfold scale, the optimiser's small steps fill it within a few hundred of them.
  const Tensor place = on_lattice(scale(*place_, 10), grid_, lattice);
  Tensor places = place;
  while (places.batch() < features.batch()) places = join_samples(places, place);
  return add_bias(add(mix_(features), places), *mix_bias_, kLeaky);
}

Tensor Segmenter::probabilities(const std::vector<Tensor>& levels) const {
  return foreground_softmax(add_bias(convolve(hidden(levels, lattice_), *weight_), *bias_));
}

Tensor Segmenter::classes(const std::vector<Tensor>& levels, Extent extent) const {
  return likeliest_class({hidden(levels, grid_), *weight_, *bias_}, extent);
}

}  // namespace voxwarp
