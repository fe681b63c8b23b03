#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/volume.h"
#include "voxwarp/transform.h"

namespace voxwarp {

struct LabelScore {
  /// The id in a label map, or the position of a mask in its stack.
  LabelId label = 0;
  /// 2 |A and B| / (|A| + |B|); empty if neither volume has the label.
  std::optional<double> dice;
  /// The larger of the two directed 95th percentiles of the distance from one surface's voxels to
  /// the other's; empty unless both volumes have the label.
  std::optional<double> hd95_mm;
};

struct ScoringOptions {
  /// For label maps, the ids to score; by default all that occur in either.
  std::vector<LabelId> ids;
  bool hd95 = true;
  /// Null for the CPU.
  Device* device = nullptr;
};

/// Compares two labels on the same orthogonal grid. If either is a soft mask or a stack, each
/// channel is cut at 0.5.
std::vector<LabelScore> score_labels(const Image& a, const Image& b,
                                     const ScoringOptions& options = {});

// Measures of a dense field, as Transform::as_field gives it.

/// det(I + du/dx) in millimetres, by central differences; one-sided on the border. Nothing
/// changes along an axis of one voxel.
Image jacobian_determinants(const Image& lps_mm);

/// The natural log of those over `linear_ratio`. Where a field folds, it is that of a thousandth.
Image log_jacobian(const Image& lps_mm, double linear_ratio);

/// Over the voxels that are not on the border. An axis of one or two voxels has no border.
struct FieldRegularity {
  /// Where the determinant by central differences is not positive.
  double folded_percent = 0;
  /// Of the tissue, where any of the eight determinants by one-sided differences is not positive.
  double folded_strict_percent = 0;
  /// The standard deviation of the log of the determinant, which is first raised to 1e-9.
  double sd_log_jacobian = 0;
};

/// `is_tissue` has a value for each voxel of the field, or none if all are tissue.
FieldRegularity measure_regularity(const Image& lps_mm, Device* device = nullptr,
                                   const std::vector<std::uint8_t>& is_tissue = {});

/// The mean distance between x and inverse(field(x)), over the voxels x that land on the inverse's
/// grid, in voxels of `field`. NaN if none does.
double inverse_residual_voxels(const Image& field, const Image& inverse);

}  // namespace voxwarp
