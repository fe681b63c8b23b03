// Between transforms and the fields of networks and optimisers, which hold (i, j, k) in voxels.
#pragma once

#include "core/tensor.h"
#include "voxwarp/transform.h"

namespace voxwarp {

/// The transform that takes the voxel p of `voxels` to the voxel p + u(p) of `moving`. Beyond its
/// grid, u keeps its border values.
Transform displacement_between(Image voxels, const Grid& moving);

/// The flow of a velocity in voxels of its own grid, as `integrate` computes it.
Transform velocity_on(Image voxels, int squarings);

/// The field u on `fixed` for which p + u(p) is the voxel of `moving` at transform(p).
Tensor voxel_field(const Transform& transform, const Grid& fixed, const Grid& moving,
                   Device& device);

/// One channel of a stack of masks, as `resample` gives it. Every id of a label map counts as 1.
Image resample_mask(const Image& masks, int channel, const Transform& transform, const Grid& grid,
                    Device* device = nullptr);

/// What Transform::displacement was given, if the transform is no more than that. Otherwise null.
const Image* dense_field_of(const Transform& transform);

}  // namespace voxwarp
