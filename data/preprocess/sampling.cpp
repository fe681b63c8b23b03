#include "data/preprocess/sampling.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>

#include "core/kernel_math.h"
#include "data/io/limits.h"

namespace voxwarp {
namespace {

using Offset = std::uint32_t;
static_assert(kMostValues <= Index{1} << 32);

/// Neighbours along a row of the network's grid, all of which lie inside the volume.
struct Run {
  static constexpr int kLongest = 128;

  int length = 0;
  /// Their voxel coordinates in the volume.
  std::array<const float*, 3> along{};
  float* values = nullptr;
};

/// Calls `fill(run)` to cover all that lies inside `source`, and leaves `outside` elsewhere.
/// Samples are taken `nudge` network voxels further along each axis.
template <class Fill>
Image sample_runs(const Grid& source, const Placement& placement, const Distortion& distortion,
                  double nudge, float outside, const Fill& fill) {
  const Extent shape = placement.extent;
  RowCoordinates row(
      shape, distortion,
      source.lps_to_voxel() * placement.voxel_to_lps * Affine::translation(Vec3::all(nudge)));
  const float* x = row.along(0).data();
  const float* y = row.along(1).data();
  const float* z = row.along(2).data();
  const auto within = [](float at, int size) {
    return static_cast<int>(at >= -0.5F) & static_cast<int>(at < static_cast<float>(size) - 0.5F);
  };
  const Extent extent = source.extent;
  std::vector<int> inside(shape.i);
  Image placed = Image::filled({shape, placement.voxel_to_lps * distortion.affine}, outside);
  for (int k = 0; k < shape.k; ++k) {
    for (int j = 0; j < shape.j; ++j) {
      if (row.surely_misses(extent, j, k)) continue;
      row.move_to(j, k);
      int left = 0;
      for (int i = 0; i < shape.i; ++i) {
        inside[i] = within(x[i], extent.i) & within(y[i], extent.j) & within(z[i], extent.k);
        left += inside[i];
      }
      for (auto end = inside.begin(); left > 0;) {
        const auto begin = std::find(end, inside.end(), 1);
        end = std::find(begin, begin + std::min(left, Run::kLongest), 0);
        const auto i = static_cast<int>(begin - inside.begin());
        const Run run{static_cast<int>(end - begin), {x + i, y + i, z + i}, &placed.at(i, j, k)};
        fill(run);
        left -= run.length;
      }
    }
  }
  return placed;
}

/// Interpolates `read(value)`, with the outermost voxels continued to the border.
template <class Read>
void interpolate(const Image& volume, int channel, const Run& run, const Read& read) {
  const int length = run.length;
  std::array<Offset, Run::kLongest> first;
  std::array<std::array<Offset, Run::kLongest>, 3> step;
  std::array<std::array<float, Run::kLongest>, 3> weight;
  std::fill_n(first.begin(), length, channel);
  for (int axis = 0; axis < 3; ++axis) {
    const auto stride = static_cast<Offset>(volume.extent().stride(axis) * volume.channels);
    const int last = volume.extent()[axis] - 1;
    for (int n = 0; n < length; ++n) {
      const float at = greater(run.along[axis][n], 0.0F);
      const int below = static_cast<int>(at);
      first[n] += below * stride;
      step[axis][n] = below < last ? stride : 0;
      weight[axis][n] = at - static_cast<float>(below);
    }
  }
  // The scattered loads have a pass of their own, so that the arithmetic can be vectorised.
  std::array<std::array<float, Run::kLongest>, 8> corners;
  for (int n = 0; n < length; ++n) {
    for (int corner = 0; corner < 8; ++corner) {
      const float* at = &volume.values[first[n]];
      for (int axis = 2; axis >= 0; --axis) at += (corner >> axis & 1) != 0 ? step[axis][n] : 0;
      corners[corner][n] = *at;
    }
  }
  for (int n = 0; n < length; ++n) {
    const auto mix = [&](int axis, float a, float b) { return a + weight[axis][n] * (b - a); };
    const auto along_i = [&](int at) {
      return mix(0, read(corners[at][n]), read(corners[at + 1][n]));
    };
    const auto along_j = [&](int at) { return mix(1, along_i(at), along_i(at + 2)); };
    run.values[n] = mix(2, along_j(0), along_j(4));
  }
}

void take_nearest(const Image& volume, const Run& run) {
  const int length = run.length;
  std::array<Offset, Run::kLongest> offset;
  std::fill_n(offset.begin(), length, 0);
  for (int axis = 0; axis < 3; ++axis) {
    const auto stride = static_cast<Offset>(volume.extent().stride(axis));
    const auto last = static_cast<float>(volume.extent()[axis] - 1);
    for (int n = 0; n < length; ++n) {
      offset[n] += static_cast<int>(lesser(run.along[axis][n] + 0.5F, last)) * stride;
    }
  }
  for (int n = 0; n < length; ++n) run.values[n] = volume.values[offset[n]];
}

/// Raises values to a power, as fractions of their range. It interpolates in a table over the
/// fraction's square root, against which the curve has no steep start.
class GammaCurve {
 public:
  GammaCurve(double gamma, ValueRange range) : range_(range), table_(kSteps + 2) {
    for (std::size_t n = 0; n < table_.size(); ++n) {
      const float raised = std::pow(static_cast<float>(n) / kSteps, static_cast<float>(2 * gamma));
      table_[n] = range.low + (range.high - range.low) * raised;
    }
  }

  void apply(const Run& run) const {
    const float low = range_.low;
    const float width = range_.high - low;
    for (int n = 0; n < run.length; ++n) {
      run.values[n] = kSteps * std::sqrt((run.values[n] - low) / width);
    }
    for (int n = 0; n < run.length; ++n) {
      const int below = static_cast<int>(run.values[n]);
      const float weight = run.values[n] - static_cast<float>(below);
      run.values[n] = table_[below] + weight * (table_[below + 1] - table_[below]);
    }
  }

 private:
  static constexpr int kSteps = 2048;

  ValueRange range_;
  std::vector<float> table_;
};

}  // namespace

Image sample_image(const Image& image, const IntensityMap& intensity, const Placement& placement,
                   const Distortion& distortion) {
  const ValueRange bounds = intensity.bounds;
  std::optional<GammaCurve> curve;
  if (distortion.gamma != 1 && bounds.high > bounds.low) curve.emplace(distortion.gamma, bounds);
  return sample_runs(image.grid, placement, distortion, 0, bounds.low, [&](const Run& run) {
    interpolate(image, 0, run, std::identity{});
    std::transform(run.values, run.values + run.length, run.values, intensity);
    if (curve) curve->apply(run);
  });
}

Image sample_soft_mask(const Image& masks, int channel, const Placement& placement,
                       const Distortion& distortion) {
  return sample_runs(masks.grid, placement, distortion, 0, 0, [&](const Run& run) {
    interpolate(masks, channel, run, [](float value) { return lesser(std::abs(value), 1.0F); });
  });
}

Image sample_classes(const Image& label_map, const std::vector<int>& ids,
                     const Placement& placement, const Distortion& distortion) {
  // A point midway between two voxels takes the one further along the network's axis, and so the
  // same one however the file orders its own axes.
  constexpr double kNudge = 1e-3;
  return sample_runs(label_map.grid, placement, distortion, kNudge, 0, [&](const Run& run) {
    take_nearest(label_map, run);
    float id = 0;
    float its_class = 0;
    for (float& value : std::span(run.values, run.length)) {
      if (value != id) {
        id = value;
        const auto found = std::ranges::lower_bound(ids, static_cast<int>(id));
        const bool is_used = found != ids.end() && static_cast<float>(*found) == id;
        its_class = is_used ? static_cast<float>(found - ids.begin() + 1) : 0;
      }
      value = its_class;
    }
  });
}

}  // namespace voxwarp
