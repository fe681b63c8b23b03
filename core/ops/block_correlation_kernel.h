#pragma once

#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

/// Over the blocks, and as channels the seven placings.
struct CorrelateBlocks {
  const float* a;
  const float* a_mask;
  const float* b;
  const float* b_mask;
  Extent extent;
  int channels, side, distance;
  /// For each channel, the variance below which a block of `a`, or of `b`, counts for little.
  const float* a_faint;
  const float* b_faint;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    Extent shift{0, 0, 0};
    if (at.c > 0) shift[(at.c - 1) / 2] = at.c % 2 == 1 ? -distance : distance;
    Extent first;
    Extent end;
    float whole = 1;
    for (int axis = 0; axis < 3; ++axis) {
      first[axis] = greater(side * at.along(axis), -shift[axis]);
      end[axis] = lesser(side * (at.along(axis) + 1), extent[axis] - greater(shift[axis], 0));
      whole *= static_cast<float>(lesser(side, extent[axis]));
    }
    const Index step = extent.offset(shift.i, shift.j, shift.k);
    float weight = 0;
    float agreement = 0;
    for (int c = 0; c < channels; ++c) {
      const Moments m = moments(first, end, step, c);
      // A few voxels correlate by chance.
      if (m.count < whole / 4) continue;
      const float scale = m.count / whole / (m.aa + m.count * a_faint[c] + 1e-15F) /
                          (m.bb + m.count * b_faint[c] + 1e-15F);
      weight += scale * m.aa * m.bb;
      agreement += scale * m.ab * m.ab;
    }
    out[2 * at.element] = weight / static_cast<float>(channels);
    out[2 * at.element + 1] = agreement / static_cast<float>(channels);
  }

 private:
  /// Sums of products of deviations from the means.
  struct Moments {
    float count, aa, bb, ab;
  };

  VOXWARP_HD Moments moments(Extent first, Extent end, Index step, int c) const {
    Moments m{};
    float a_sum = 0;
    float b_sum = 0;
    for (int k = first.k; k < end.k; ++k) {
      for (int j = first.j; j < end.j; ++j) {
        for (int i = first.i; i < end.i; ++i) {
          const Index voxel = extent.offset(i, j, k);
          const float known = a_mask[voxel] * b_mask[voxel + step];
          const float x = known * a[voxel * channels + c];
          const float y = known * b[(voxel + step) * channels + c];
          m = {m.count + known, m.aa + x * x, m.bb + y * y, m.ab + x * y};
          a_sum += x;
          b_sum += y;
        }
      }
    }
    const float share = 1 / greater(m.count, 1.0F);
    return {m.count, greater(m.aa - share * a_sum * a_sum, 0.0F),
            greater(m.bb - share * b_sum * b_sum, 0.0F), m.ab - share * a_sum * b_sum};
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::CorrelateBlocks);
}  // namespace voxwarp
