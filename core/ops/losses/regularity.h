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

/// (div u)^2 / 9 by forward differences, which puts it on the scale of diffusion_energy().
Tensor divergence_energy(const Tensor& field);

/// diffusion_energy() where the slopes are well below `knee`, and linear in them above it.
Tensor total_variation(const Tensor& field, double knee);

// The Jacobian determinant det(I + du/dx) of a field, by central differences on interior voxels.
// Along an axis of one or two voxels, all are interior and the derivatives count as zero.

/// The mean of max(0, margin - determinant), which is zero for a field that is safely unfolded.
Tensor fold_penalty(const Tensor& field, float margin);

/// One value per sample, without gradients.
struct FieldStatistics {
  /// The mean length of the displacement, in voxels.
  Tensor mean_displacement;
  /// Interior voxels whose determinant is not above zero.
  Tensor folded_percent;
};

FieldStatistics measure_field(const Tensor& field);

}  // namespace voxwarp
