// A norm's statistics in float32. Squares summed about zero would lose the variance of a channel
// whose mean is large, so they are summed about the channel's value in the middle of the volume.
#pragma once

#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

template <class T>
struct Pivots {
  /// Those of the first sample.
  const T* first;
  Index sample_elements;

  static Pivots in(const T* x, const Shape& shape) {
    const Extent extent = shape.extent;
    return {x + shape.offset(0, extent.i / 2, extent.j / 2, extent.k / 2), shape.sample_elements()};
  }
  VOXWARP_HD float operator[](const Site& at) const {
    return widen(first[at.n * sample_elements + at.c]);
  }
};

template <class T>
struct SumAboutPivots {
  const T* x;
  Pivots<T> pivots;

  VOXWARP_HD Sums<2> operator()(const Site& at) const {
    const float deviation = widen(x[at.element]) - pivots[at];
    return {{deviation, squared(deviation)}};
  }
  VOXWARP_HD auto with_streams(const auto& use) { return use(x); }
};

/// Over samples and channels: turns those sums into the ones of SumValuesAndSquares.
template <class T>
struct SumsAboutZero {
  Pivots<T> pivots;
  double voxels;
  double* sums;

  VOXWARP_HD void operator()(const Site& at) const {
    const double pivot = pivots[at];
    double* own = sums + 2 * at.element;
    own[1] += pivot * (2 * own[0] + voxels * pivot);
    own[0] += voxels * pivot;
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_REDUCTION, kernels::SumAboutPivots);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::SumsAboutZero);
}  // namespace voxwarp
