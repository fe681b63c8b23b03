#pragma once

#include <span>

#include "data/transform/field.h"

namespace voxwarp {

/// Solves x + u(x) = y for x by Newton's method. The usual iteration x <- y - u(x) would diverge,
/// since a field may include a pre-alignment that turns, mirrors or doubles the image. A field that
/// is zero beyond its grid has no inverse there, so the affine map that fits it best continues it.
class FieldInverter {
 public:
  /// `guess` takes y to a point near x. Without it, the inverse of the fit does.
  FieldInverter(std::shared_ptr<const Field> field, std::optional<Transform> guess);

  const std::shared_ptr<const Field>& field() const { return field_; }

  /// Replaces each y by its x; where the field folds, by the closest that was found. Each search
  /// starts from the one before.
  void carry(std::span<Vec3> row) const;
  /// dx/dy.
  Matrix3 jacobian(const Vec3& moving_lps) const;

 private:
  /// The map from the field's voxels to the moving image's world, at one point.
  struct Sample {
    Vec3 voxel;
    Vec3 moving_lps;
    Matrix3 derivative;

    double miss_mm(const Vec3& target) const { return length(moving_lps - target); }
  };

  Sample sample(const Vec3& voxel) const;
  Vec3 newton_step(const Sample& from, const Vec3& moving_lps) const;
  Sample descend(const Vec3& start, const Vec3& moving_lps) const;
  Sample solve(const Vec3& moving_lps) const;

  std::shared_ptr<const Field> field_;
  std::optional<Transform> guess_;
  /// Of the least-squares fit to that map.
  Affine inverse_fit_;
  /// The map's derivative beyond the grid.
  Matrix3 continuation_;
  double tolerance_mm_;
};

}  // namespace voxwarp
