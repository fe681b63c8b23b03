#include "data/preprocess/augmentation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "data/geometry/grid.h"

namespace voxwarp {
namespace {

Vec3 centre_of(Extent shape) { return Grid{shape, {}}.centre_voxel(); }

Vec3 uniform_vector(RandomStream& random, double low, double high) {
  return {random.uniform(low, high), random.uniform(low, high), random.uniform(low, high)};
}

/// From voxels to cubes of the same volume, or the identity unless `isotropic`.
Matrix3 to_cubes(const Grid& grid, bool isotropic) {
  const Vec3 mm = grid.spacing_mm();
  return isotropic ? Matrix3::diagonal((1 / std::cbrt(mm.x * mm.y * mm.z)) * mm) : Matrix3{};
}

/// Drops what a step `in_plane` must leave of a movement.
Matrix3 allowed_part(const Grid& grid, bool in_plane) {
  const Vec3 mm = grid.spacing_mm();
  Vec3 kept = Vec3::all(1);
  if (in_plane)
    kept[std::ranges::max(std::array{2, 1, 0}, {}, [&](int axis) { return mm[axis]; })] = 0;
  return Matrix3::diagonal(kept);
}

void describe_own(Keys& keys, augment::Affine& step) {
  keys.fraction("scale", step.scale);
  keys.value("isotropic", step.isotropic);
  keys.value("in_plane", step.in_plane);
  keys.value("shared", step.shared);
}

void draw(const augment::Affine& step, Distortion& distortion, const Grid& grid,
          RandomStream& random) {
  const Extent shape = grid.extent;
  // A large scale can draw a matrix that mirrors the scan or all but flattens it.
  constexpr double kLeastDeterminant = 0.2;
  const double scale = step.scale;
  const Matrix3 allowed = allowed_part(grid, step.in_plane);
  Matrix3 linear;
  do {
    linear = {};
    for (Vec3& column : linear.columns)
      column = column + allowed * uniform_vector(random, -scale, scale);
  } while (linear.determinant() < kLeastDeterminant);
  const Matrix3 cubes = to_cubes(grid, step.isotropic);
  linear = cubes.inverse() * linear * cubes;
  Vec3 shift =
      allowed * Matrix3::diagonal(0.5 * Vec3::of(shape)) * uniform_vector(random, -scale, scale);
  for (int axis = 0; axis < 3 && step.shared; ++axis) {
    if (allowed.columns[axis][axis] == 0 && shape[axis] > 3)
      shift[axis] = static_cast<double>(random.below(3) - 1);
  }
  distortion.affine =
      distortion.affine * Affine::about(centre_of(shape), linear) * Affine::translation(shift);
}

void describe_own(Keys& keys, augment::Ddf& step) {
  constexpr int kMostControlPoints = 256;
  keys.at_least("field_strength", step.field_strength, 0.0);
  keys.value("isotropic", step.isotropic);
  keys.value("in_plane", step.in_plane);
  Extent& extent = step.low_res_size;
  keys.value("low_res_size", extent);
  if (std::max({extent.i, extent.j, extent.k}) > kMostControlPoints) {
    keys.reject("low_res_size", fmt::format("expected at most {} a side", kMostControlPoints));
  }
  keys.value("shared", step.shared);
}

void draw(const augment::Ddf& step, Distortion& distortion, const Grid& grid,
          RandomStream& random) {
  const Extent shape = grid.extent;
  distortion.bend(step.low_res_size, shape,
                  allowed_part(grid, step.in_plane) * to_cubes(grid, step.isotropic).inverse() *
                      uniform_vector(random, 0, step.field_strength),
                  random);
}

void describe_own(Keys& keys, augment::Flip& step) {
  keys.require("axes");
  keys.value("axes", step.axes);
  if (step.axes.empty() || std::ranges::min(step.axes) < 0 || std::ranges::max(step.axes) > 2) {
    keys.reject("axes", "expected axes of the network's grid: 0, 1 or 2");
  }
  keys.fraction("probability", step.probability);
  if (!keys.has("swap_labels") && step.swap_labels.empty()) return;
  keys.value("swap_labels", step.swap_labels);
  if (step.swap_labels.size() % 2 != 0 ||
      std::set(step.swap_labels.begin(), step.swap_labels.end()).size() != step.swap_labels.size())
    keys.reject("swap_labels",
                "expected distinct ids in pairs: left, right, left, right and so on");
}

void draw(const augment::Flip& step, Distortion& distortion, const Grid& grid,
          RandomStream& random) {
  const Extent shape = grid.extent;
  Vec3 signs = Vec3::all(1);
  for (const int axis : step.axes) signs[axis] = random.uniform() < step.probability ? -1 : 1;
  distortion.affine = distortion.affine * Affine::about(centre_of(shape), Matrix3::diagonal(signs));
  if (signs.x * signs.y * signs.z < 0)
    std::ranges::copy(step.swap_labels, std::back_inserter(distortion.swapped_ids));
}

/// The steps that have one number: a scale or a probability.
template <class Step>
void describe_own(Keys& keys, Step& step) {
  if constexpr (requires { step.scale; }) {
    keys.at_least("scale", step.scale, 0.0);
  } else {
    keys.fraction("probability", step.probability);
  }
  keys.value("shared", step.shared);
}

void draw(const augment::Gamma& step, Distortion& distortion, const Grid&, RandomStream& random) {
  distortion.gamma *= std::exp(random.uniform(-step.scale, step.scale));
}

void draw(const augment::Contrast& step, Distortion& distortion, const Grid&,
          RandomStream& random) {
  if (random.uniform() >= step.probability) return;
  Appearance& appearance = distortion.appearance;
  // One piece keeps or inverts the order of the tissues, and more fold it.
  appearance.curve.resize(2 + random.below(6));
  for (float& value : appearance.curve) value = static_cast<float>(random.uniform());
  const auto [low, high] = std::ranges::minmax(appearance.curve);
  const auto top = static_cast<float>(random.uniform(0.5, 1));
  for (float& value : appearance.curve) value = top * (value - low) / std::max(high - low, 1e-6F);
  appearance.keeps_background = random.uniform() < 0.5;
}

void draw(const augment::Tissue& step, Distortion& distortion, const Grid&, RandomStream& random) {
  constexpr int kGains = 61;
  std::vector<float>& gains = distortion.appearance.class_gains;
  gains.resize(kGains);
  for (float& gain : gains)
    gain = random.uniform() < step.probability
               ? static_cast<float>(std::exp(random.uniform(-2, 0.7)))
               : 1;
}

void draw(const augment::Blur& step, Distortion& distortion, const Grid&, RandomStream& random) {
  if (random.uniform() < step.probability)
    distortion.appearance.blur = uniform_vector(random, 0, 1.0 / 3);
}

void draw(const augment::Bias& step, Distortion& distortion, const Grid&, RandomStream& random) {
  Image& log_gain = distortion.appearance.log_gain.emplace(Image::filled({Extent::cube(4), {}}));
  const double overall = random.uniform(-step.scale, step.scale);
  const double deviation = random.uniform(0, step.scale);
  for (float& value : log_gain.values)
    value = static_cast<float>(overall + deviation * random.normal());
}

void draw(const augment::Noise& step, Distortion& distortion, const Grid&, RandomStream& random) {
  distortion.appearance.noise =
      static_cast<float>(std::max(random.uniform(-step.scale, step.scale), 0.0));
  distortion.appearance.noise_seed = random.bits();
}

}  // namespace

void Distortion::bend(Extent control_points, Extent shape, const Vec3& deviation,
                      RandomStream& random) {
  const Grid network{shape, {}};
  Image added = Image::filled(resized(network, control_points), 0, 3);
  for (std::size_t n = 0; n < added.values.size(); ++n) {
    added.values[n] = static_cast<float>(deviation[static_cast<int>(n % 3)] * random.normal());
  }
  if (field && field->extent() != control_points) {
    field = resample(*field, {}, network);
    added = resample(added, {}, network);
  }
  for (std::size_t n = 0; field && n < added.values.size(); ++n)
    added.values[n] += field->values[n];
  field = std::move(added);
}

Transform Distortion::transform() const {
  const Transform bent = field ? Transform::displacement(*field, Beyond::nearest) : Transform();
  return bent.then(Transform(affine));
}

void describe(Keys& preprocess, Augmentation& augmentation) {
  preprocess.each("data_augmentation", augmentation, [](Keys& keys, AugmentationStep& chosen) {
    keys.require("name");
    keys.component(chosen);
    std::visit([&](auto& step) { describe_own(keys, step); }, chosen);
  });
  if (augmentation.empty()) preprocess.record("data_augmentation", Setting::list());
}

Distortion draw_distortion(const Augmentation& augmentation, const SampleKey& sample, Side side,
                           const Grid& grid) {
  Distortion distortion;
  for (std::size_t n = 0; n < augmentation.size(); ++n) {
    const bool shared = std::visit([](const auto& step) { return step.shared; }, augmentation[n]);
    const bool is_own = side == Side::moving && !shared;
    const std::string purpose = fmt::format("augmentation {}{}", n, is_own ? " of moving" : "");
    RandomStream random({sample.seed, sample.epoch, sample.position, purpose});
    std::visit([&](const auto& step) { draw(step, distortion, grid, random); }, augmentation[n]);
  }
  return distortion;
}

}  // namespace voxwarp
