// The Jacobian determinant det(I + du/dx) of a field, by central differences on interior voxels.
// Along an axis of one or two voxels, all are interior and the derivatives count as zero.
#pragma once

#include "core/tensor.h"

namespace voxwarp {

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
