// Kernels on another library's arrays, whose axes may have any strides.
#pragma once

#include "core/kernel.h"
#include "core/ops/trilinear.h"

namespace voxwarp::kernels {

struct Strided {
  float* data;
  Shape shape;
  /// In elements.
  Index n, i, j, k, c;

  VOXWARP_HD float* at(const Site& site) const {
    return data + site.n * n + site.i * i + site.j * j + site.k * k;
  }
};

// All are over the voxels of a field or of the dense tensor, and loop over the channels.

struct GatherStrided {
  Strided from;
  float* dense;

  VOXWARP_HD void operator()(const Site& at) const {
    const int channels = from.shape.channels;
    for (int c = 0; c < channels; ++c) dense[at.voxel * channels + c] = from.at(at)[c * from.c];
  }
};

struct ScatterStrided {
  const float* dense;
  Strided to;

  VOXWARP_HD void operator()(const Site& at) const {
    const int channels = to.shape.channels;
    for (int c = 0; c < channels; ++c) to.at(at)[c * to.c] = dense[at.voxel * channels + c];
  }
};

struct StridedSampling {
  Strided volume;
  Strided field;
  Outside outside;

  VOXWARP_HD Cell cell(const Site& at) const {
    const float* shift = field.at(at);
    const Extent extent = volume.shape.extent;
    return {AxisCell::at(at.i, shift[0], extent.i, outside),
            AxisCell::at(at.j, shift[field.c], extent.j, outside),
            AxisCell::at(at.k, shift[2 * field.c], extent.k, outside)};
  }

  VOXWARP_HD float corner_value(const Cell& cell, int corner, int sample, int channel) const {
    return volume
        .data[sample * volume.n + channel * volume.c + cell.i.index[corner & 1] * volume.i +
              cell.j.index[corner >> 1 & 1] * volume.j + cell.k.index[corner >> 2] * volume.k];
  }
};

/// As Warp.
struct StridedWarp {
  StridedSampling sampling;
  Strided out;

  VOXWARP_HD void operator()(const Site& at) const {
    const Cell cell = sampling.cell(at);
    for (int c = 0; c < out.shape.channels; ++c) {
      float sum = 0;
      for (int corner = 0; corner < 8; ++corner)
        sum += cell.weight(corner) * sampling.corner_value(cell, corner, at.n, c);
      out.at(at)[c * out.c] = sum;
    }
  }
};

/// As WarpFieldGradient.
struct StridedWarpFieldGradient {
  StridedSampling sampling;
  Strided out_gradient;
  Strided gradient;

  VOXWARP_HD void operator()(const Site& at) const {
    const Cell cell = sampling.cell(at);
    float values[8] = {};
    for (int c = 0; c < out_gradient.shape.channels; ++c) {
      const float upstream = out_gradient.at(at)[c * out_gradient.c];
      for (int corner = 0; corner < 8; ++corner)
        values[corner] += upstream * sampling.corner_value(cell, corner, at.n, c);
    }
    float slopes[3];
    cell.differentiate(values, slopes);
    for (int axis = 0; axis < 3; ++axis) gradient.at(at)[axis * gradient.c] = slopes[axis];
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::GatherStrided);
VOXWARP_KERNEL(kernels::ScatterStrided);
VOXWARP_KERNEL(kernels::StridedWarp);
VOXWARP_KERNEL(kernels::StridedWarpFieldGradient);
}  // namespace voxwarp
