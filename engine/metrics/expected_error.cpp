#include "engine/metrics/expected_error.h"

#include <cmath>

#include "core/kernel_math.h"
#include "core/ops/arithmetic.h"
#include "data/transform/grid_transform.h"
#include "engine/batches.h"
#include "engine/optimisation/pipeline.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {
namespace {

constexpr double kMostVoxels = 4e6;

// The estimate is a sum of these parts, in voxels. Their weights were set by the landmarks of
// docs/accuracy.md, so as to match the mean error.
constexpr float kLeast = 0.3F;
/// Of how far the other direction moves.
constexpr float kOfResidue = 0.5F;
/// Of the strain, since a field that changes fast between voxels is wrong between them.
constexpr float kOfStrain = 1;
/// Of the share of the finest detail that disagrees, and of detail three times as broad.
constexpr float kOfFineMisfit = 1;
constexpr float kOfBroadMisfit = 3;

/// One channel on the grid, and 0 or 1 for where it is known.
Scan scan_on(const Grid& grid, const Scan& scan, const Transform& transform, Device& device) {
  Scan placed{scan.name, warp_image(scan.image.channel(0), transform, grid,
                                    {Interpolation::linear, NAN, &device})};
  Image& mask = placed.mask.emplace(
      scan.mask ? resample(*scan.mask, transform, grid, {Interpolation::nearest})
                : Image::filled(grid, 1));
  const float lowest = value_range(scan.image).low;
  for (std::size_t n = 0; n < mask.values.size(); ++n) {
    if (!std::isnan(placed.image.values[n])) continue;
    placed.image.values[n] = lowest;
    mask.values[n] = 0;
  }
  return placed;
}

/// The mean of `values` around each voxel, over the known ones.
Tensor local_mean(const Tensor& values, const Tensor& known, double sigma) {
  return KnownMean({.image = multiply_constants(values, known), .mask = known},
                   [&](const Tensor& x) { return blurred(x, sigma); })
      .image;
}

/// 1 less the squared correlation, around each voxel, of detail `scale` times as broad as the
/// finest.
std::vector<float> misfit(const std::array<Tensor, 2>& images, const Tensor& known, double scale,
                          double window) {
  const auto detail = [&](const Tensor& image) {
    return combine(local_mean(image, known, 0.6 * scale), 1, local_mean(image, known, 1.4 * scale),
                   -1);
  };
  const Tensor a = detail(images[0]);
  const Tensor b = detail(images[1]);
  std::vector<float> shares = local_mean(multiply_constants(a, b), known, window).to_host();
  const std::vector<float> aa = local_mean(multiply_constants(a, a), known, window).to_host();
  const std::vector<float> bb = local_mean(multiply_constants(b, b), known, window).to_host();
  // The images run from 0 to 1, so this is far below any detail and above rounding.
  constexpr float kBlank = 1e-16F;
  for (std::size_t n = 0; n < shares.size(); ++n)
    shares[n] = std::max(1 - squared(shares[n]) / (aa[n] * bb[n] + kBlank), 0.0F);
  return shares;
}

/// The square of how far a short, stiff fit moves each voxel, in voxels.
Tensor squared_residue(const Pair& reversed, Device& device) {
  const Grid& grid = reversed.fixed.image.grid;
  const DeformableStage stage{
      .steps = 10, .coarse_steps = 20, .detail_steps = 0, .is_adaptive = false, .smoothness = 4};
  const Image field = Pipeline{{stage}}
                          .run(reversed, device, Transform())
                          .transform.value()
                          .as_field(grid, &device);
  std::vector<float> squares(grid.extent.voxels());
  const auto voxel_mm = static_cast<float>(spacing_for(grid));
  for (std::size_t n = 0; n < field.values.size(); ++n)
    squares[n / 3] += squared(field.values[n] / voxel_mm);
  return Tensor::from_host(device, {1, grid.extent, 1}, squares);
}

/// The sum of the squared slopes of a displacement, less those that it has everywhere.
Tensor squared_strain(const Image& lps_mm, Device& device) {
  const Extent extent = lps_mm.extent();
  std::vector<float> squares(extent.voxels());
  std::vector<float> slopes(squares.size());
  for (int axis = 0; axis < 3; ++axis) {
    const Index step = 3 * extent.stride(axis);
    const auto step_mm = static_cast<float>(lps_mm.grid.spacing_mm()[axis]);
    for (int c = 0; c < 3 && extent[axis] > 1; ++c) {
      double sum = 0;
      for (Index n = 0; n < extent.voxels(); ++n) {
        const Index along = n / extent.stride(axis) % extent[axis];
        const Index before = along > 0 ? 1 : 0;
        const Index after = along + 1 < extent[axis] ? 1 : 0;
        const float* u = &lps_mm.values[3 * n + c];
        slopes[n] =
            (u[after * step] - u[-before * step]) / (static_cast<float>(before + after) * step_mm);
        sum += slopes[n];
      }
      const auto mean = static_cast<float>(sum / static_cast<double>(slopes.size()));
      for (std::size_t n = 0; n < slopes.size(); ++n) squares[n] += squared(slopes[n] - mean);
    }
  }
  return Tensor::from_host(device, {1, extent, 1}, squares);
}

}  // namespace

Image expected_error_mm(const Pair& pair, const Transform& transform, Device& device) {
  const Grid own = nearest_orthogonal(pair.fixed.image.grid);
  const Grid grid = at_spacing(own, spacing_for(own, kMostVoxels));
  const Pair reversed{scan_on(grid, pair.moving, transform, device),
                      scan_on(grid, pair.fixed, {}, device)};
  const auto upload = [&](const Image& image) {
    return Tensor::from_host(device, {1, grid.extent, 1}, image.values);
  };
  const auto scaled = [&](Image image) {
    const IntensityMap map = fit_intensity_maps(image, {IntensityScaling::Kind::robust})[0];
    for (float& value : image.values) value = map(value);
    return upload(image);
  };
  const auto is_seen = [](const Scan& scan) { return value_range(scan.mask.value()).high > 0; };
  const Tensor known =
      multiply_constants(upload(reversed.fixed.mask.value()), upload(reversed.moving.mask.value()));
  const std::array images{scaled(reversed.fixed.image), scaled(reversed.moving.image)};
  const std::vector<float> fine = misfit(images, known, 1, 4);
  const std::vector<float> broad = misfit(images, known, 3, 8);
  const Tensor everywhere = filled(device, known.shape(), 1);
  const std::vector<float> strain =
      local_mean(squared_strain(transform.as_field(grid, &device), device), everywhere, 2)
          .to_host();
  Image error = Image::filled(grid);
  if (is_seen(reversed.fixed) && is_seen(reversed.moving))
    error.values = local_mean(squared_residue(reversed, device), everywhere, 5).to_host();
  const auto voxel_mm = static_cast<float>(spacing_for(grid));
  for (std::size_t n = 0; n < fine.size(); ++n) {
    error.values[n] = voxel_mm * (kLeast + kOfResidue * std::sqrt(error.values[n]) +
                                  kOfStrain * std::sqrt(strain[n]) + kOfFineMisfit * fine[n] +
                                  kOfBroadMisfit * broad[n]);
  }
  return resample(error, {}, own, {.device = &device});
}

}  // namespace voxwarp
