// Regularisers of a displacement field u, in voxels. Each is a mean over the three components and
// over the voxels where its stencil fits. On an axis too thin for the stencil the mean takes in
// every slice, and each term counts where its own differences fit.
#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// The sum of (d2u / da db)^2 over all nine pairs of axes, by central differences taken twice.
Tensor bending_energy(const Tensor& field);

enum class Norm { l1, squared };

/// The sum of |du / da| or its square over the axes, by central differences.
Tensor gradient_energy(const Tensor& field, Norm norm);

/// The mean of (du / da)^2 over the axes, by forward differences, which unlike central ones see a
/// checkerboard.
Tensor diffusion_energy(const Tensor& field);

}  // namespace voxwarp
