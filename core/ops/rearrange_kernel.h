#pragma once

#include "core/cpu/kernels/tuned.h"
#include "core/kernel.h"

namespace voxwarp::kernels {

/// Over the voxels and the channels to copy. Each pointer is at its first such channel.
template <class T>
struct CopyChannels {
  const T* source;
  int source_channels;
  T* destination;
  int destination_channels;
  Index elements;

  VOXWARP_HD void operator()(const Site& at) const {
    destination[at.voxel * destination_channels + at.c] = source[at.voxel * source_channels + at.c];
  }
  Index bytes_moved() const { return 2 * elements * sizeof(T); }
};

/// Over the output.
template <class T>
struct SumChannelHalves {
  const T* x;
  int half;
  T* out;

  VOXWARP_HD void operator()(const Site& at) const {
    const T* first = x + at.voxel * 2 * half + at.c;
    out[at.element] = T(static_cast<float>(first[0]) + static_cast<float>(first[half]));
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::CopyChannels);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::SumChannelHalves);
VOXWARP_TUNED_KERNEL(kernels::CopyChannels<float>);
}  // namespace voxwarp
