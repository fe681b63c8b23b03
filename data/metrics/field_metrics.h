// Measures of a dense field, as Transform::as_field gives it.
#pragma once

#include "voxwarp/transform.h"

namespace voxwarp {

/// det(I + du/dx) in millimetres, by central differences; one-sided on the border. Nothing
/// changes along an axis of one voxel.
Image jacobian_determinants(const Image& lps_mm);

/// Over the voxels that are not on the border. An axis of one or two voxels has no border.
struct FieldRegularity {
  /// Where the determinant by central differences is not positive.
  double folded_percent = 0;
  /// Where any of the eight determinants by one-sided differences is not positive.
  double folded_strict_percent = 0;
  /// The standard deviation of the log of the determinant, which is first raised to 1e-9.
  double sd_log_jacobian = 0;
};

FieldRegularity measure_regularity(const Image& lps_mm);

/// The mean distance between x and inverse(field(x)), over the voxels x that land on the inverse's
/// grid, in voxels of `field`. NaN if none does.
double inverse_residual_voxels(const Image& field, const Image& inverse);

}  // namespace voxwarp
