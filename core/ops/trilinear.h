// The arithmetic of trilinear sampling, shared by the kernels that look through a field.
#pragma once

#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp {

/// What a volume holds beyond its outermost voxel centres. Along an axis of size 1 it is constant.
enum class Outside {
  /// It fades to zero over one voxel: for images and labels.
  zero,
  /// The nearest value: for fields.
  border,
};

namespace kernels {

/// The two voxels around a position on one axis. Indices are always inside the volume; a voxel
/// that lies outside has no weight instead.
struct AxisCell {
  int index[2];
  float weight[2];
  /// The derivative of each weight with respect to the position.
  float slope[2];

  /// The position is `voxel + shift`; keeping the parts apart keeps the fraction exact.
  VOXWARP_HD static AxisCell at(int voxel, float shift, int size, Outside outside) {
    const float bounded = clamped(shift, -1e6F, 1e6F);
    const float whole = floorf(bounded);
    const float fraction = bounded - whole;
    const int below = voxel + static_cast<int>(whole);
    const bool clamps = outside == Outside::border || size == 1;
    const float has_below = clamps || (below >= 0 && below < size) ? 1.0F : 0.0F;
    const float has_above = clamps || (below >= -1 && below < size - 1) ? 1.0F : 0.0F;
    return {{clamped(below, 0, size - 1), clamped(below + 1, 0, size - 1)},
            {has_below * (1 - fraction), has_above * fraction},
            {-has_below, has_above}};
  }
};

/// The eight voxels around a displaced site. Corner bits 0, 1 and 2 pick the side on i, j and k.
struct Cell {
  AxisCell i, j, k;

  VOXWARP_HD static Cell at(const Site& site, const float* field, Extent source, Outside outside) {
    const float* shift = field + 3 * site.voxel;
    return {AxisCell::at(site.i, shift[0], source.i, outside),
            AxisCell::at(site.j, shift[1], source.j, outside),
            AxisCell::at(site.k, shift[2], source.k, outside)};
  }

  VOXWARP_HD Index voxel(int corner, Extent source) const {
    return source.offset(i.index[corner & 1], j.index[corner >> 1 & 1], k.index[corner >> 2]);
  }
  VOXWARP_HD float weight(int corner) const {
    return i.weight[corner & 1] * j.weight[corner >> 1 & 1] * k.weight[corner >> 2];
  }

  /// The derivative, with respect to the position, of the interpolation of these corner values.
  VOXWARP_HD void differentiate(const float (&values)[8], float* gradient) const {
    float along_i = 0;
    float along_j = 0;
    float along_k = 0;
    for (int row = 0; row < 4; ++row) {
      const float level = i.weight[0] * values[2 * row] + i.weight[1] * values[2 * row + 1];
      const float rise = i.slope[0] * values[2 * row] + i.slope[1] * values[2 * row + 1];
      along_i += rise * j.weight[row & 1] * k.weight[row >> 1];
      along_j += level * j.slope[row & 1] * k.weight[row >> 1];
      along_k += level * j.weight[row & 1] * k.slope[row >> 1];
    }
    gradient[0] = along_i;
    gradient[1] = along_j;
    gradient[2] = along_k;
  }
};

}  // namespace kernels
}  // namespace voxwarp
