// Between transforms and the fields of networks and optimisers, which hold (i, j, k) in voxels.
#pragma once

#include "core/cpu/threads.h"
#include "core/tensor.h"
#include "voxwarp/transform.h"

namespace voxwarp {

namespace kernels {
enum class Reading;
}

/// The transform that takes the voxel p of `voxels` to the voxel p + u(p) of `moving`. Beyond its
/// grid, u keeps its border values.
Transform displacement_between(Image voxels, const Grid& moving);

/// A field of vectors in voxels of its own grid, in LPS millimetres.
Image in_millimetres(Image voxels);

/// The flow of a velocity in voxels of its own grid, as `integrate` computes it.
Transform velocity_on(Image voxels, int squarings);

/// The field u on `fixed` for which p + u(p) is the voxel of `moving` at transform(p).
Tensor voxel_field(const Transform& transform, const Grid& fixed, const Grid& moving,
                   Device& device);

/// One channel of a stack of masks, as `resample` gives it. Every id of a label map counts as 1.
Image resample_mask(const Image& masks, int channel, const Transform& transform, const Grid& grid,
                    Device* device = nullptr);

/// `device`, or for null a CPU with whatever threads the caller's parallel_for has.
Device& device_or_host(Device* device);

/// What to read of an image.
struct Sampled {
  const Image& image;
  kernels::Reading reading;
  float fill = 0;
  int first_channel = 0;
  int channels = image.channels;
  /// Where the device has the image's values already; otherwise null.
  const float* resident = nullptr;
};

/// `resample` into an address in the device's memory. It does not wait.
void resample_into(float* out, const Sampled& source, const Transform& transform, const Grid& grid,
                   Device* device);

/// What Transform::displacement was given, if the transform is no more than that. Otherwise null.
const Image* dense_field_of(const Transform& transform);

/// The linear maps at the start of a chain, as one.
Affine leading_map(const Transform& transform);

/// What the linear maps of a chain multiply volumes by, wherever in it they are.
double linear_volume_ratio(const Transform& transform);

/// Calls `body(j, k)` for every row of voxels, on the calling thread's parallel_for.
template <class Body>
void for_each_row(Extent extent, const Body& body) {
  constexpr Index kVoxelsPerThread = 8192;
  cpu::parallel_for(Index{extent.j} * extent.k, kVoxelsPerThread / extent.i,
                    [&](Index begin, Index end) {
                      for (Index row = begin; row < end; ++row) {
                        body(static_cast<int>(row % extent.j), static_cast<int>(row / extent.j));
                      }
                    });
}

}  // namespace voxwarp
