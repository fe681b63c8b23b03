#pragma once

#include <utility>

#include "core/ops/resample_kernel.h"
#include "voxwarp/transform.h"

namespace voxwarp {

/// The step x + u(x) of a transform.
struct Field {
  Image lps_mm;
  Beyond beyond = Beyond::zero;
  /// If this is a flow: its velocity, in voxels.
  std::optional<Image> velocity;
  int squarings = 0;
  Affine lps_to_voxel = lps_mm.grid.lps_to_voxel();

  /// The step as the sampler runs it: from the field's voxels to the world.
  kernels::FieldLink link() const {
    return {lps_mm.values.data(), lps_mm.extent(), beyond == Beyond::zero,
            lps_mm.grid.voxel_to_lps};
  }

  /// u at a point in voxels, continued beyond the border, and its derivative along each axis.
  std::pair<Vec3, Matrix3> with_slopes(const Vec3& voxel) const {
    using kernels::Lanes;
    const kernels::Cell cell = kernels::cell_around(voxel, lps_mm.extent());
    Lanes corners[8];
    for (int corner = 0; corner < 8; ++corner) {
      corners[corner] =
          kernels::vector_at<Lanes>(lps_mm.values.data(), cell.voxel(corner, lps_mm.extent()));
    }
    const auto blend = [&](const auto& read) {
      const Lanes lanes = kernels::blend(cell, read);
      return Vec3{lanes[0], lanes[1], lanes[2]};
    };
    const auto slope = [&](int axis) {
      const int bit = voxel[axis] < 0 ? 0 : 1 << axis;
      return blend([&](int corner) { return corners[corner | bit] - corners[corner & ~bit]; });
    };
    return {blend([&](int corner) { return corners[corner]; }), {{slope(0), slope(1), slope(2)}}};
  }
};

}  // namespace voxwarp
