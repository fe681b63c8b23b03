#pragma once

#include "core/cpu/kernels/tuned.h"
#include "core/ops/losses/smoothness_kernel.h"

namespace voxwarp::kernels {

/// entry[c][a] is the derivative of position c along axis a.
struct Jacobian {
  float entry[3][3];

  /// `voxel` must be interior.
  VOXWARP_HD static Jacobian at(const FieldView& view, Index voxel) {
    Jacobian jacobian{};
    for (int c = 0; c < 3; ++c) {
      const float* u = view.field + 3 * voxel + c;
      for (int a = 0; a < 3; ++a) {
        jacobian.entry[c][a] =
            (u[view.central_step[a]] - u[-view.central_step[a]]) / 2 + (a == c ? 1.0F : 0.0F);
      }
    }
    return jacobian;
  }

  /// The derivative of the determinant by entry[c][a].
  VOXWARP_HD float cofactor(int c, int a) const {
    const int c1 = (c + 1) % 3;
    const int c2 = (c + 2) % 3;
    const int a1 = (a + 1) % 3;
    const int a2 = (a + 2) % 3;
    return entry[c1][a1] * entry[c2][a2] - entry[c1][a2] * entry[c2][a1];
  }
  VOXWARP_HD float determinant() const {
    return entry[0][0] * cofactor(0, 0) + entry[0][1] * cofactor(0, 1) +
           entry[0][2] * cofactor(0, 2);
  }
};

/// Over the voxels, like the rest. It marks those that are short of the margin.
struct SumShortfall {
  FieldView view;
  float margin;
  std::uint8_t* is_short;

  VOXWARP_HD Sums<2> operator()(const Site& at) const {
    const bool interior = view.within(at, 1);
    const float shortfall = interior ? margin - Jacobian::at(view, at.voxel).determinant() : 0;
    is_short[at.voxel] = shortfall > 0 ? 1 : 0;
    return {{greater(0.0F, shortfall), interior ? 1.0 : 0.0}};
  }
};

struct ShortfallGradient {
  FieldView view;
  const std::uint8_t* is_short;
  const float* upstream;
  float* gradient;

  VOXWARP_HD void operator()(const Site& at) const {
    float sum[3] = {};
    for (int a = 0; a < 3; ++a) {
      for (int side = -1; side <= 1; side += 2) {
        const Index neighbour = at.voxel + side * view.extent.stride(a);
        if (!view.within(a, at.along(a) + side, 1, 1) || is_short[neighbour] == 0) continue;
        const Jacobian jacobian = Jacobian::at(view, neighbour);
        for (int c = 0; c < 3; ++c) sum[c] += (side > 0 ? 0.5F : -0.5F) * jacobian.cofactor(c, a);
      }
    }
    for (int c = 0; c < 3; ++c) gradient[3 * at.voxel + c] = upstream[at.n] * sum[c];
  }
};

struct SumDisplacement {
  const float* field;

  VOXWARP_HD Sums<2> operator()(const Site& at) const {
    const float* u = field + 3 * at.voxel;
    return {{sqrtf(squared(u[0]) + squared(u[1]) + squared(u[2])), 1}};
  }
};

struct SumFolded {
  FieldView view;

  VOXWARP_HD Sums<2> operator()(const Site& at) const {
    if (!view.within(at, 1)) return {};
    return {{Jacobian::at(view, at.voxel).determinant() > 0 ? 0.0 : 100.0, 1}};
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_REDUCTION(kernels::SumShortfall);
VOXWARP_KERNEL(kernels::ShortfallGradient);
VOXWARP_REDUCTION(kernels::SumDisplacement);
VOXWARP_REDUCTION(kernels::SumFolded);
VOXWARP_TUNED_REDUCTION(kernels::SumFolded);
}  // namespace voxwarp
