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

AugmentationStep read_affine(const Options& options) {
  const double scale = options.fraction("scale", 0.1);
  const auto draw = [scale](Distortion& distortion, Extent shape, RandomStream& random) {
    // A large scale can draw a matrix that mirrors the scan or all but flattens it.
    constexpr double kLeastDeterminant = 0.2;
    Matrix3 linear;
    do {
      linear = {};
      for (Vec3& column : linear.columns) column = column + uniform_vector(random, -scale, scale);
    } while (linear.determinant() < kLeastDeterminant);
    const Vec3 shift =
        Matrix3::diagonal(0.5 * Vec3::of(shape)) * uniform_vector(random, -scale, scale);
    distortion.affine =
        distortion.affine * Affine::about(centre_of(shape), linear) * Affine::translation(shift);
  };
  return {draw, options.get("shared", false)};
}

AugmentationStep read_ddf(const Options& options) {
  constexpr int kMostControlPoints = 256;
  const double most = options.at_least("field_strength", 0.0, 1.0);
  const Extent extent = options.get("low_res_size", Extent{});
  if (std::max({extent.i, extent.j, extent.k}) > kMostControlPoints) {
    options.reject("low_res_size", fmt::format("expected at most {} a side", kMostControlPoints));
  }
  const auto draw = [most, extent](Distortion& distortion, Extent, RandomStream& random) {
    const Matrix3 strength = Matrix3::diagonal(uniform_vector(random, 0, most));
    CoarseField field{extent, std::vector<Vec3>(extent.voxels())};
    for (Vec3& displacement : field.displacements) {
      displacement = strength * Vec3{random.normal(), random.normal(), random.normal()};
    }
    distortion.fields.push_back(std::move(field));
  };
  return {draw, options.get("shared", false)};
}

AugmentationStep read_flip(const Options& options) {
  const auto axes = options.require<std::vector<int>>("axes");
  if (axes.empty() || std::ranges::min(axes) < 0 || std::ranges::max(axes) > 2) {
    options.reject("axes", "expected axes of the network's grid: 0, 1 or 2");
  }
  const double probability = options.fraction("probability", 0.5);
  const auto draw = [axes, probability](Distortion& distortion, Extent shape,
                                        RandomStream& random) {
    Vec3 signs = Vec3::all(1);
    for (const int axis : axes) signs[axis] = random.uniform() < probability ? -1 : 1;
    distortion.affine =
        distortion.affine * Affine::about(centre_of(shape), Matrix3::diagonal(signs));
  };
  return {draw, true};
}

AugmentationStep read_gamma(const Options& options) {
  const double scale = options.at_least("scale", 0.0, 0.3);
  const auto draw = [scale](Distortion& distortion, Extent, RandomStream& random) {
    distortion.gamma *= std::exp(random.uniform(-scale, scale));
  };
  return {draw, options.get("shared", false)};
}

struct AugmentationEntry {
  std::string_view name;
  AugmentationStep (*read)(const Options&);
};

constexpr std::array<AugmentationEntry, 4> kAugmentations = {{
    {"affine", read_affine},
    {"ddf", read_ddf},
    {"flip", read_flip},
    {"gamma", read_gamma},
}};

}  // namespace

Augmentation read_augmentation(const Options& preprocess) {
  constexpr std::string_view kKey = "data_augmentation";
  if (!preprocess.has(kKey)) preprocess.section(kKey).set<std::string>("name", "affine");
  Augmentation augmentation;
  for (const Options& entry : preprocess.sections(kKey)) {
    augmentation.push_back(entry.row_of("name", kAugmentations).read(entry));
  }
  return augmentation;
}

Distortion draw_distortion(const Augmentation& augmentation, const SampleKey& sample, Side side,
                           Extent extent) {
  Distortion distortion;
  for (std::size_t n = 0; n < augmentation.size(); ++n) {
    const bool is_own = side == Side::moving && !augmentation[n].shared;
    const std::string purpose = fmt::format("augmentation {}{}", n, is_own ? " of moving" : "");
    RandomStream random({sample.seed, sample.epoch, sample.position, purpose});
    augmentation[n].draw(distortion, extent, random);
  }
  return distortion;
}

}  // namespace voxwarp
