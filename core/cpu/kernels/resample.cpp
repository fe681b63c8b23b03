// Loaders share the cores with training, so this works on a run of voxels at a time, in passes
// that the compiler vectorises.
#include <algorithm>
#include <array>

#include "core/cpu/launcher.h"
#include "core/ops/resample_kernel.h"
#include "core/text.h"

namespace voxwarp {
namespace {

using kernels::FieldLink;
using kernels::VoxelChain;

/// Not a power of two, which would put the same voxel of every array in one set of the cache.
constexpr int kLongestRun = 272;
template <class T>
using PerVoxel = std::array<T, kLongestRun>;
using Offset = std::uint32_t;

/// Neighbours along a row of the output, and the points that a chain takes them to.
class Run {
 public:
  Run(const VoxelChain& chain, Extent extent, const Site& first)
      : length(std::min(extent.i - first.i, kLongestRun)),
        start_(chain.start(Vec3::of(first.i, first.j, first.k))),
        step_(chain.start.linear.columns[0]) {
    const FieldLink& link = chain.links[0];
    int done = 1;
    if (chain.count > 0 && chain.start == Affine{} && link.extent == extent) {
      const Vec3 from = link.map(start_);
      for (int n = 0; n < length; ++n) {
        set(n, from + n * link.map.linear.columns[0] +
                   link.scale * kernels::vector_at(link.field, first.voxel + n));
      }
    } else if (chain.count == 0 || !follow_coarse_field(link)) {
      for (int n = 0; n < length; ++n) set(n, start_ + n * step_);
      done = 0;
    }
    for (; done < chain.count; ++done) {
      for (int n = 0; n < length; ++n) set(n, chain.links[done](point(n)));
    }
  }

  Vec3 point(int n) const { return {along[0][n], along[1][n], along[2][n]}; }

  int length;
  std::array<PerVoxel<double>, 3> along;

 private:
  void set(int n, const Vec3& to) {
    for (int axis = 0; axis < 3; ++axis) along[axis][n] = to[axis];
  }

  /// Along one of its own axes a field is linear between its voxels, so only they are looked up.
  bool follow_coarse_field(const FieldLink& link) {
    // A header's rounding tilts a row by less than this.
    constexpr double kLevel = 1e-6;
    const auto moves = [&](int axis) { return std::abs(step_[axis]) > kLevel ? 1 : 0; };
    const int axis = moves(1) + 2 * moves(2);
    if (link.is_zero_beyond || moves(0) + moves(1) + moves(2) != 1) return false;
    const double pace = step_[axis];
    if (std::abs(pace) >= 1) return false;
    const double last = link.extent[axis] - 1;
    double node = pace > 0 ? std::max(std::floor(start_[axis]) + 1, 0.0)
                           : std::min(std::ceil(start_[axis]) - 1, last);
    double begin = 0;
    Vec3 from = link(start_);
    const int onward = pace > 0 ? 1 : -1;
    for (int n = 0; n < length; node += onward) {
      const bool is_node = node >= 0 && node <= last;
      const double end = is_node ? lesser<double>((node - start_[axis]) / pace, length) : length;
      const Vec3 to = link(start_ + end * step_);
      const Vec3 slope = (1 / (end - begin)) * (to - from);
      for (const int past = static_cast<int>(std::ceil(end)); n < past; ++n) {
        set(n, from + (n - begin) * slope);
      }
      begin = end;
      from = to;
    }
    return true;
  }

  Vec3 start_;
  Vec3 step_;
};

// These two fill the voxels [begin, end) of a run, which all lie inside the volume.

void take_nearest(const kernels::Resample& kernel, const Run& run, int begin, int end, float* out) {
  const Shape shape = kernel.shape;
  PerVoxel<Offset> offset;
  for (int n = begin; n < end; ++n) {
    const auto index = [&](int axis) -> Offset {
      return kernels::nearest_voxel(run.along[axis][n], shape.extent[axis]);
    };
    offset[n] =
        ((index(2) * shape.extent.j + index(1)) * shape.extent.i + index(0)) * shape.channels;
  }
  for (Index c = 0; c < kernel.channels; ++c) {
    for (Index n = begin; n < end; ++n) out[n * kernel.channels + c] = kernel.volume[offset[n] + c];
  }
}

void interpolate(const kernels::Resample& kernel, const Run& run, int begin, int end, float* out) {
  std::array<std::array<PerVoxel<Offset>, 2>, 3> offset;
  std::array<PerVoxel<float>, 3> weight;
  for (int axis = 0; axis < 3; ++axis) {
    const int size = kernel.shape.extent[axis];
    const auto stride =
        static_cast<Offset>(kernel.shape.extent.stride(axis) * kernel.shape.channels);
    for (int n = begin; n < end; ++n) {
      const kernels::AxisCell cell = kernels::cell_around(run.along[axis][n], size);
      for (int side = 0; side < 2; ++side) offset[axis][side][n] = cell.index[side] * stride;
      weight[axis][n] = cell.weight[1];
    }
  }
  for (Index c = 0; c < kernel.channels; ++c) {
    // The scattered loads have a pass of their own, so that the arithmetic can be vectorised.
    std::array<PerVoxel<float>, 8> corners;
    for (int n = begin; n < end; ++n) {
      for (int corner = 0; corner < 8; ++corner) {
        const float* row =
            kernel.volume + c + offset[2][corner >> 2][n] + offset[1][corner >> 1 & 1][n];
        corners[corner][n] = row[offset[0][corner & 1][n]];
      }
    }
    for (int corner = 0; kernel.reading == kernels::Reading::mask && corner < 8; ++corner) {
      for (int n = begin; n < end; ++n) corners[corner][n] = kernel.counted(corners[corner][n]);
    }
    for (Index n = begin; n < end; ++n) {
      out[n * kernel.channels + c] = kernels::blend(weight[0][n], weight[1][n], weight[2][n],
                                                    [&](int corner) { return corners[corner][n]; });
    }
  }
}

/// A straight row misses a volume if both ends lie beyond one side. It may fail to tell.
bool row_misses(const Affine& map, Extent extent, const Site& at, Extent volume) {
  const Vec3 first = map(Vec3::of(0, at.j, at.k));
  const Vec3 last = first + (extent.i - 1) * map.linear.columns[0];
  const auto misses = [&](int axis) {
    return greater(first[axis], last[axis]) < -1 || lesser(first[axis], last[axis]) > volume[axis];
  };
  return misses(0) || misses(1) || misses(2);
}

VOXWARP_VECTOR_LOOP void fill_run(const kernels::Resample& kernel, Extent extent,
                                  const Site& first) {
  const Extent source = kernel.shape.extent;
  float* out = kernel.out + first.voxel * kernel.channels;
  const int values = std::min(extent.i - first.i, kLongestRun) * kernel.channels;
  if (kernel.chain.count == 0 && row_misses(kernel.chain.start, extent, first, source)) {
    std::fill_n(out, values, kernel.fill);
    return;
  }
  const Run run(kernel.chain, extent, first);
  PerVoxel<int> inside;
  int count = 0;
  for (int n = 0; n < run.length; ++n) {
    inside[n] = kernels::is_within(run.point(n), source) ? 1 : 0;
    count += inside[n];
  }
  if (count < run.length) std::fill_n(out, values, kernel.fill);
  for (int end = 0; count > 0;) {
    const auto find = [&](int from, int wanted) {
      return static_cast<int>(std::find(&inside[from], inside.data() + run.length, wanted) -
                              inside.data());
    };
    const int begin = find(end, 1);
    end = count == run.length ? count : find(begin, 0);
    count -= end - begin;
    if (kernel.reading == kernels::Reading::nearest) {
      take_nearest(kernel, run, begin, end, out);
    } else {
      interpolate(kernel, run, begin, end, out);
    }
  }
}

VOXWARP_VECTOR_LOOP void fill_run(const kernels::ChainDisplacement& kernel, Extent extent,
                                  const Site& first) {
  const Run run(kernel.chain, extent, first);
  const Vec3 rest = kernel.rest(Vec3::of(first.i, first.j, first.k));
  for (int n = 0; n < run.length; ++n) {
    kernels::set_vector(kernel.out, first.voxel + n,
                        run.point(n) - (rest + n * kernel.rest.linear.columns[0]));
  }
}

template <class Kernel>
bool fill_runs(const Shape& domain, const Kernel& kernel) {
  const int length = domain.extent.i;
  const auto fill_rows = [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      Site at{.j = static_cast<int>(row % domain.extent.j),
              .k = static_cast<int>(row / domain.extent.j)};
      for (; at.i < length; at.i += kLongestRun) {
        at.voxel = row * length + at.i;
        fill_run(kernel, domain.extent, at);
      }
    }
  };
  cpu::parallel_for(domain.elements() / length, cpu::detail::kElementsPerThread / length,
                    fill_rows);
  return true;
}

}  // namespace

template <>
bool cpu::launch_tuned(const Shape& domain, const kernels::Resample& kernel) {
  return kernel.shape.elements() <= Index{1} << 32 && fill_runs(domain, kernel);
}

template <>
bool cpu::launch_tuned(const Shape& domain, const kernels::ChainDisplacement& kernel) {
  return fill_runs(domain, kernel);
}

}  // namespace voxwarp
