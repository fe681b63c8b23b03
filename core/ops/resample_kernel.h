// Sampling through a chain of affine maps and fields, by ITK's rules. Points are in double
// precision, so that a label far from the origin rounds to the same voxel as it does there. The
// domain of each kernel is the output's voxels, of one sample.
#pragma once

#include "core/cpu/kernels/tuned.h"
#include "core/ops/trilinear.h"
#include "voxwarp/geometry.h"

namespace voxwarp::kernels {

/// A volume reaches half a voxel beyond its outermost centres.
VOXWARP_HD inline bool is_within(double position, int size) {
  return position >= -0.5 && position < size - 0.5;
}

VOXWARP_HD inline bool is_within(const Vec3& point, Extent extent) {
  return is_within(point.x, extent.i) && is_within(point.y, extent.j) &&
         is_within(point.z, extent.k);
}

/// Halves round up.
VOXWARP_HD inline int nearest_voxel(double position, int size) {
  return static_cast<int>(clamped(position + 0.5, 0.0, size - 1.0));
}

/// Beyond the outermost centres, the border's values go on.
VOXWARP_HD inline AxisCell cell_around(double position, int size) {
  const double inside = clamped(position, 0.0, size - 1.0);
  const int below = static_cast<int>(inside);
  const auto fraction = static_cast<float>(inside - below);
  return {{below, lesser(below + 1, size - 1)}, {1 - fraction, fraction}, {-1, 1}};
}

VOXWARP_HD inline Cell cell_around(const Vec3& point, Extent extent) {
  return {cell_around(point.x, extent.i), cell_around(point.y, extent.j),
          cell_around(point.z, extent.k)};
}

/// Interpolates `read(corner)` at these fractions of a cell. Unlike a weighted sum, this leaves a
/// constant exactly as it is.
template <class Read>
VOXWARP_HD auto blend(float i, float j, float k, const Read& read) {
  const auto mix = [](float fraction, auto low, auto high) {
    return low + fraction * (high - low);
  };
  const auto along_i = [&](int corner) { return mix(i, read(corner), read(corner + 1)); };
  const auto along_j = [&](int corner) { return mix(j, along_i(corner), along_i(corner + 2)); };
  return mix(k, along_j(0), along_j(4));
}

template <class Read>
VOXWARP_HD auto blend(const Cell& cell, const Read& read) {
  return blend(cell.i.weight[1], cell.j.weight[1], cell.k.weight[1], read);
}

// A CPU blends the three components of a vector at once.
#ifdef __CUDA_ARCH__
using Lanes = Vec3;
#else
using Lanes = float __attribute__((vector_size(4 * sizeof(float))));
#endif

template <class Vector = Vec3>
VOXWARP_HD Vector vector_at(const float* field, Index voxel) {
  return Vector{field[3 * voxel], field[3 * voxel + 1], field[3 * voxel + 2]};
}

VOXWARP_HD inline void set_vector(float* field, Index voxel, const Vec3& vector) {
  for (int axis = 0; axis < 3; ++axis) field[3 * voxel + axis] = static_cast<float>(vector[axis]);
}

/// Takes a point p, in voxels of `field`, to map(p) + scale * field(p).
struct FieldLink {
  const float* field = nullptr;
  Extent extent;
  /// Otherwise the nearest vector goes on.
  int is_zero_beyond = 0;
  Affine map;
  Matrix3 scale;

  VOXWARP_HD Vec3 operator()(const Vec3& point) const {
    if (is_zero_beyond && !is_within(point, extent)) return map(point);
    const Cell cell = cell_around(point, extent);
    const Lanes u = blend(
        cell, [&](int corner) { return vector_at<Lanes>(field, cell.voxel(corner, extent)); });
    return map(point) + scale * Vec3{u[0], u[1], u[2]};
  }
};

/// Takes a voxel of the output through `start`, and then through each link. It has no padding,
/// in which the simulated GPU could take stale bytes for a pointer.
struct VoxelChain {
  /// A kernel's arguments hold the links, and are limited in size.
  static constexpr int kMostLinks = 8;

  Affine start;
  Index count = 0;
  FieldLink links[kMostLinks];

  VOXWARP_HD Vec3 operator()(const Vec3& voxel) const {
    Vec3 point = start(voxel);
    for (int n = 0; n < count; ++n) point = links[n](point);
    return point;
  }
};

enum class Reading {
  linear,
  nearest,
  /// Linear in min(|value|, 1), so that every id of a label map counts as 1.
  mask,
  // The rest are for ResampleWidely.
  /// The volume holds the coefficients of a cubic B-spline, mirrored at its ends.
  cubic,
  /// The value with the most weight among the cell's corners; of equals, the lowest.
  label,
};

/// out(x) = volume(chain(x)), or `fill` beyond the volume.
struct Resample {
  VoxelChain chain;
  /// The first of `channels` that are read, in an array of `shape`.
  const float* volume;
  Shape shape;
  int channels;
  Reading reading;
  float fill;
  float* out;

  VOXWARP_HD float counted(float value) const {
    return reading == Reading::mask ? lesser(fabsf(value), 1.0F) : value;
  }

  VOXWARP_HD float sample(const Vec3& point, int c) const {
    const Extent extent = shape.extent;
    if (!is_within(point, extent)) return fill;
    if (reading == Reading::nearest) {
      return volume[shape.offset(0, nearest_voxel(point.x, extent.i),
                                 nearest_voxel(point.y, extent.j), nearest_voxel(point.z, extent.k),
                                 c)];
    }
    const Cell cell = cell_around(point, extent);
    return blend(cell, [&](int corner) {
      return counted(volume[cell.voxel(corner, extent) * shape.channels + c]);
    });
  }

  VOXWARP_HD void operator()(const Site& at) const {
    const Vec3 point = chain(Vec3::of(at.i, at.j, at.k));
    for (int c = 0; c < channels; ++c) out[at.voxel * channels + c] = sample(point, c);
  }
};

/// Resample for the readings that take many registers, which would slow the others.
struct ResampleWidely {
  Resample of;

  VOXWARP_HD static int mirrored(int index, int size) {
    if (index >= 0 && index < size) return index;
    const int period = greater(2 * size - 2, 1);
    const int folded = (index < 0 ? -index : index) % period;
    return folded < size ? folded : period - folded;
  }

  /// The four coefficients around a position on one axis.
  struct Taps {
    VOXWARP_HD Taps(double position, int size, Index stride) {
      // The position is within the volume, so truncation is enough.
      const int below = static_cast<int>(position + 1) - 1;
      const auto t = static_cast<float>(position - below);
      const auto outer = [](float x) { return x * x * x * (1.0F / 6); };
      const auto inner = [](float x) { return 2.0F / 3 + x * x * (0.5F * x - 1); };
      weight[0] = outer(1 - t);
      weight[1] = inner(t);
      weight[2] = inner(1 - t);
      weight[3] = outer(t);
      for (int n = 0; n < 4; ++n) offset[n] = stride * mirrored(below - 1 + n, size);
    }

    Index offset[4];
    float weight[4];
  };

  VOXWARP_HD float cubic(const Vec3& point, int c) const {
    const Extent extent = of.shape.extent;
    const Index channels = of.shape.channels;
    const Taps i(point.x, extent.i, channels);
    const Taps j(point.y, extent.j, channels * extent.stride(1));
    const Taps k(point.z, extent.k, channels * extent.stride(2));
    const auto sum_with = [&](const auto& offset_of) {
      float columns[4] = {};
      for (int row = 0; row < 16; ++row) {
        const float* values = of.volume + j.offset[row % 4] + k.offset[row / 4] + c;
        const float weight = j.weight[row % 4] * k.weight[row / 4];
        for (int n = 0; n < 4; ++n) columns[n] += weight * values[offset_of(n)];
      }
      return (i.weight[0] * columns[0] + i.weight[1] * columns[1]) +
             (i.weight[2] * columns[2] + i.weight[3] * columns[3]);
    };
    // A CPU reads four neighbours at once.
    const bool are_adjacent = channels == 1 && i.offset[3] == i.offset[0] + 3;
    return are_adjacent ? sum_with([&](int n) { return i.offset[0] + n; })
                        : sum_with([&](int n) { return i.offset[n]; });
  }

  VOXWARP_HD float label(const Vec3& point, int c) const {
    const Cell cell = cell_around(point, of.shape.extent);
    float ids[8];
    for (int corner = 0; corner < 8; ++corner)
      ids[corner] = of.volume[cell.voxel(corner, of.shape.extent) * of.shape.channels + c];
    float best = ids[0];
    float most = 0;
    for (const float id : ids) {
      const float share = blend(cell, [&](int corner) { return ids[corner] == id ? 1.0F : 0.0F; });
      if (share > most || (share == most && id < best)) best = id;
      most = greater(most, share);
    }
    return best;
  }

  VOXWARP_HD void operator()(const Site& at) const {
    const Vec3 point = of.chain(Vec3::of(at.i, at.j, at.k));
    for (int c = 0; c < of.channels; ++c) {
      of.out[at.voxel * of.channels + c] = !is_within(point, of.shape.extent) ? of.fill
                                           : of.reading == Reading::cubic     ? cubic(point, c)
                                                                              : label(point, c);
    }
  }
};

/// out(x) = chain(x) - rest(x), as three channels.
struct ChainDisplacement {
  VoxelChain chain;
  Affine rest;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    const Vec3 voxel = Vec3::of(at.i, at.j, at.k);
    set_vector(out, at.voxel, chain(voxel) - rest(voxel));
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::Resample);
VOXWARP_KERNEL(kernels::ResampleWidely);
VOXWARP_KERNEL(kernels::ChainDisplacement);
VOXWARP_TUNED_KERNEL(kernels::Resample);
VOXWARP_TUNED_KERNEL(kernels::ChainDisplacement);
}  // namespace voxwarp
