#pragma once

#include <optional>

#include "data/transform/displacement_field.h"

namespace voxwarp {

/// Solves x + u(x) = y for x by Newton's method. The usual iteration x <- y - u(x) would diverge
/// here, since a field includes the pre-alignment, which may turn, mirror or double the image.
class FieldInverter {
 public:
  /// The map from the field's voxels to the moving image's world, at one point.
  struct Sample {
    Vec3 voxel;
    Vec3 moving_lps;
    Matrix3 derivative;
  };

  /// `field` must outlive this.
  explicit FieldInverter(const DisplacementField& field);

  /// The point that lands on `moving_lps`; where the field folds, the closest that was found. The
  /// solution for a point `nearby` saves steps.
  Sample solve(const Vec3& moving_lps, const std::optional<Sample>& nearby = {}) const;

 private:
  Sample sample(const Vec3& voxel) const;
  Vec3 newton_step(const Sample& from, const Vec3& moving_lps) const;
  Sample descend(const Vec3& start, const Vec3& moving_lps) const;

  const Image& field_;
  /// The least-squares fit to that map, which also continues it beyond the grid.
  Affine fit_;
  Affine inverse_fit_;
  double tolerance_mm_;
};

}  // namespace voxwarp
