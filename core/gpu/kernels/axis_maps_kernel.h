// What a GPU runs in place of MapAxis's three passes.
#pragma once

#include "core/gpu/kernels/channel_runs.h"
#include "core/ops/axis_map_kernel.h"

namespace voxwarp::kernels {

/// All three axes at once, for bands as narrow as a resize has. An axis without `first` stays.
struct NarrowBands {
  BandedRows axes[3];
  Shape input;
  /// See VoxelChain.
  int no_padding = 0;

  VOXWARP_HD static float weight(const BandedRows& rows, int row, int tap) {
    return rows.first != nullptr ? rows.weights[row * rows.row_step + tap * rows.tap_step] : 1;
  }

  /// Calls `add(offset, weight)` for the first channel of each input voxel that `at` takes from.
  template <class Add>
  VOXWARP_HD void gather(const Site& at, const Add& add) const {
    const auto first = [](const BandedRows& rows, int row) {
      return rows.first != nullptr ? rows.first[row] : row;
    };
    const Index corner =
        input.offset(at.n, first(axes[0], at.i), first(axes[1], at.j), first(axes[2], at.k));
    for (int k = 0; k < axes[2].band; ++k) {
      for (int j = 0; j < axes[1].band; ++j) {
        const float of_row = weight(axes[2], at.k, k) * weight(axes[1], at.j, j);
        const Index row = corner + input.offset(0, 0, j, k);
        for (int i = 0; i < axes[0].band; ++i)
          add(row + i * input.channels, of_row * weight(axes[0], at.i, i));
      }
    }
  }
};

/// Over the output's voxels and the runs of their channels.
template <class T>
struct MapRuns {
  using Run = ChannelRun<T>;

  const T* x;
  NarrowBands bands;
  T* out;

  VOXWARP_HD void operator()(const Site& at) const {
    float sums[Run::kLength] = {};
    bands.gather(at, [&](Index offset, float weight) {
      Run::load(x + offset + at.c * Run::kLength).add_to(sums, weight);
    });
    Run::of(sums).store(out + at.element * Run::kLength);
  }
};

/// Over the output's voxels. It also multiplies each of the three components by its factor.
struct MapField {
  const float* field;
  NarrowBands bands;
  /// The last is not used.
  float factors[4];
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    float sums[3] = {};
    bands.gather(at, [&](Index offset, float weight) {
      for (int c = 0; c < 3; ++c) sums[c] += weight * field[offset + c];
    });
    for (int c = 0; c < 3; ++c) out[3 * at.voxel + c] = factors[c] * sums[c];
  }
};

/// A wide band along j or k. Each thread takes eight rows, which share its loads of the input. Over
/// the output, with groups of rows in place of rows.
struct MapRowGroups {
  static constexpr int kRows = 8;

  const float* x;
  Shape input;
  Shape output;
  int axis;
  int band;
  /// For each group: its first column, and its weights as [tap][row].
  const int* first;
  const float* weights;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    using Run = ChannelRun<float>;
    const int group = axis == 1 ? at.j : at.k;
    const auto offset = [&](const Shape& shape, int row) {
      return shape.offset(at.n, at.i, axis == 1 ? row : at.j, axis == 1 ? at.k : row, at.c);
    };
    const float* source = x + offset(input, first[group]);
    const Index step = offset(input, 1) - offset(input, 0);
    float sums[kRows / Run::kLength][Run::kLength] = {};
    for (int tap = 0; tap < band; ++tap) {
      const float* column = weights + (Index{group} * band + tap) * kRows;
      for (int part = 0; part < kRows / Run::kLength; ++part)
        Run::load(column + part * Run::kLength).add_to(sums[part], source[tap * step]);
    }
    for (int row = 0; row < kRows; ++row) {
      if (group * kRows + row < (axis == 1 ? output.extent.j : output.extent.k))
        out[offset(output, group * kRows + row)] = sums[row / Run::kLength][row % Run::kLength];
    }
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::MapRuns);
VOXWARP_KERNEL(kernels::MapField);
VOXWARP_KERNEL(kernels::MapRowGroups);
}  // namespace voxwarp
