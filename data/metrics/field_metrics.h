#pragma once

#include <optional>
#include <vector>

#include "data/transform/displacement_field.h"

namespace voxwarp {

/// det(I + du/dx) in millimetres, by central differences; one-sided on the border.
Image jacobian_determinants(const DisplacementField& field);

/// Over the voxels that are not on the border.
struct FieldRegularity {
  /// Where the determinant by central differences is not positive.
  double folded_percent = 0;
  /// Where any of the eight determinants by one-sided differences is not positive.
  double folded_strict_percent = 0;
  /// The standard deviation of the log of the determinant, which is first raised to 1e-9.
  double sd_log_jacobian = 0;
};

/// Empty if an axis has fewer than three voxels.
std::optional<FieldRegularity> measure_regularity(const DisplacementField& field);

/// For each row, the distance from where `field` takes the fixed point to the moving point. An
/// InputError if the counts differ.
std::vector<double> landmark_errors_mm(const DisplacementField& field,
                                       const std::vector<Vec3>& fixed_points_lps,
                                       const std::vector<Vec3>& moving_points_lps);

}  // namespace voxwarp
