#include "engine/optimisation/large_scans.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/device.h"
#include "core/memory_limit.h"
#include "data/transform/grid_transform.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {
namespace {

// Measured as the whole process's peak.
constexpr double kBytesOfProgram = 60e6;
constexpr double kBytesOfWorkingVoxel = 175;
constexpr double kBytesOfResultVoxel = 14;

double bytes_of(const std::optional<Image>& volume) {
  return volume ? 4.0 * static_cast<double>(volume->values.size()) : 0;
}

double bytes_of(const Scan& scan) {
  return 4.0 * static_cast<double>(scan.image.values.size()) + bytes_of(scan.label) +
         bytes_of(scan.mask);
}

std::string described(const Pair& pair) {
  return fmt::format("registering {} to {}", pair.moving.name, pair.fixed.name);
}

/// A block that holds some of a CT's padding becomes padding, and not a false tissue.
float mean_of_block(const Image& image, Extent first, Extent block, int channel) {
  double sum = 0;
  float lowest = HUGE_VALF;
  for (int k = first.k; k < first.k + block.k; ++k) {
    for (int j = first.j; j < first.j + block.j; ++j) {
      const float* row =
          &image.values[image.extent().offset(first.i, j, k) * image.channels + channel];
      for (Index i = 0; i < block.i; ++i) {
        sum += row[i * image.channels];
        lowest = std::min(lowest, row[i * image.channels]);
      }
    }
  }
  return lowest < kBelowAir ? lowest
                            : static_cast<float>(sum / static_cast<double>(block.voxels()));
}

}  // namespace

std::optional<Scan> reduced_if_huge(const Scan& scan, const Scan& other) {
  const Grid& own = scan.image.grid;
  if (!is_huge(own)) return std::nullopt;
  const double coarsest_mm =
      std::min(spacing_for(own, kReducedVoxels), spacing_for(other.image.grid, kReducedVoxels));
  Extent block;
  Grid grid = own;
  for (int axis = 0; axis < 3; ++axis) {
    const double ratio = coarsest_mm / own.spacing_mm()[axis];
    block[axis] = static_cast<int>(std::clamp<double>(ratio, 1, own.extent[axis]));
    grid.extent[axis] /= block[axis];
  }
  if (block.voxels() == 1) return std::nullopt;
  grid.voxel_to_lps = own.voxel_to_lps * Affine{Matrix3::diagonal(Vec3::of(block)),
                                                0.5 * Vec3::of(block) - Vec3::all(0.5)};
  Scan small{scan.name, Image::filled(grid, 0, scan.image.channels)};
  for_each_row(grid.extent, [&](int j, int k) {
    float* out = &small.image.values[grid.extent.offset(0, j, k) * scan.image.channels];
    for (int i = 0; i < grid.extent.i; ++i) {
      for (int c = 0; c < scan.image.channels; ++c)
        *out++ = mean_of_block(scan.image, {i * block.i, j * block.j, k * block.k}, block, c);
    }
  });
  if (scan.label) small.label = resample(*scan.label, {}, grid, {Interpolation::nearest});
  if (scan.mask) small.mask = resample(*scan.mask, {}, grid, {Interpolation::nearest});
  small.points_lps = scan.points_lps;
  return small;
}

void require_memory_for(const Pair& pair, const std::vector<Stage>& stages, const Device& device) {
  if (device.kind() != DeviceKind::cpu) return;
  const Grid& fixed = pair.fixed.image.grid;
  double voxels = 0;
  for (const Stage& stage : stages) {
    // A refinement keeps to the network's field of view, which is not known yet.
    if (holds_alternative<NetworkStage>(stage)) return;
    const auto* deformable = std::get_if<DeformableStage>(&stage);
    if (deformable == nullptr || deformable->steps == 0) continue;
    const double usual_mm =
        std::max(spacing_for(fixed, is_huge(fixed) ? kReducedVoxels : kMostWorkingVoxels),
                 spacing_for(pair.moving.image.grid) / 1.2);
    voxels = std::max(
        voxels, static_cast<double>(
                    at_spacing(fixed, deformable->spacing_mm.value_or(usual_mm)).extent.voxels()));
  }
  if (voxels == 0) return;
  require_memory(kBytesOfProgram + bytes_of(pair.fixed) + bytes_of(pair.moving) +
                     kBytesOfWorkingVoxel * voxels,
                 described(pair), "work on larger voxels, as with --set register.spacing=MM");
}

void require_memory_for_results(const Pair& pair) {
  require_memory(kBytesOfProgram + bytes_of(pair.fixed.label) + bytes_of(pair.moving.label) +
                     kBytesOfResultVoxel * static_cast<double>(pair.fixed.image.extent().voxels()),
                 described(pair), "crop the fixed scan, on whose grid the results lie");
}

}  // namespace voxwarp
