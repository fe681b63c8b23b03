#include "data/preprocess/augmentation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "data/geometry/grid.h"

namespace voxwarp {
namespace {

Vec3 centre_of(Extent shape) { return Grid{shape, {}}.centre_voxel(); }

Vec3 uniform_vector(RandomStream& random, double low, double high) {
  return {random.uniform(low, high), random.uniform(low, high), random.uniform(low, high)};
}

void describe_own(Keys& keys, augment::Affine& step) {
  keys.fraction("scale", step.scale);
  keys.value("shared", step.shared);
}

void draw(const augment::Affine& step, Distortion& distortion, Extent shape, RandomStream& random) {
  // A large scale can draw a matrix that mirrors the scan or all but flattens it.
  constexpr double kLeastDeterminant = 0.2;
  const double scale = step.scale;
  Matrix3 linear;
  do {
    linear = {};
    for (Vec3& column : linear.columns) column = column + uniform_vector(random, -scale, scale);
  } while (linear.determinant() < kLeastDeterminant);
  const Vec3 shift =
      Matrix3::diagonal(0.5 * Vec3::of(shape)) * uniform_vector(random, -scale, scale);
  distortion.affine =
      distortion.affine * Affine::about(centre_of(shape), linear) * Affine::translation(shift);
}

void describe_own(Keys& keys, augment::Ddf& step) {
  constexpr int kMostControlPoints = 256;
  keys.at_least("field_strength", step.field_strength, 0.0);
  Extent& extent = step.low_res_size;
  keys.value("low_res_size", extent);
  if (std::max({extent.i, extent.j, extent.k}) > kMostControlPoints) {
    keys.reject("low_res_size", fmt::format("expected at most {} a side", kMostControlPoints));
  }
  keys.value("shared", step.shared);
}

void draw(const augment::Ddf& step, Distortion& distortion, Extent shape, RandomStream& random) {
  distortion.bend(step.low_res_size, shape, uniform_vector(random, 0, step.field_strength), random);
}

void describe_own(Keys& keys, augment::Flip& step) {
  keys.require("axes");
  keys.value("axes", step.axes);
  if (step.axes.empty() || std::ranges::min(step.axes) < 0 || std::ranges::max(step.axes) > 2) {
    keys.reject("axes", "expected axes of the network's grid: 0, 1 or 2");
  }
  keys.fraction("probability", step.probability);
}

void draw(const augment::Flip& step, Distortion& distortion, Extent shape, RandomStream& random) {
  Vec3 signs = Vec3::all(1);
  for (const int axis : step.axes) signs[axis] = random.uniform() < step.probability ? -1 : 1;
  distortion.affine = distortion.affine * Affine::about(centre_of(shape), Matrix3::diagonal(signs));
}

void describe_own(Keys& keys, augment::Gamma& step) {
  keys.at_least("scale", step.scale, 0.0);
  keys.value("shared", step.shared);
}

void draw(const augment::Gamma& step, Distortion& distortion, Extent, RandomStream& random) {
  distortion.gamma *= std::exp(random.uniform(-step.scale, step.scale));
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
                           Extent extent) {
  Distortion distortion;
  for (std::size_t n = 0; n < augmentation.size(); ++n) {
    const bool shared = std::visit([](const auto& step) { return step.shared; }, augmentation[n]);
    const bool is_own = side == Side::moving && !shared;
    const std::string purpose = fmt::format("augmentation {}{}", n, is_own ? " of moving" : "");
    RandomStream random({sample.seed, sample.epoch, sample.position, purpose});
    std::visit([&](const auto& step) { draw(step, distortion, extent, random); }, augmentation[n]);
  }
  return distortion;
}

}  // namespace voxwarp
