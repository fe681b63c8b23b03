// What a Transform holds.
#pragma once

#include <span>
#include <utility>
#include <variant>

#include "core/ops/resample_kernel.h"
#include "voxwarp/transform.h"

namespace voxwarp {

/// The step x + u(x) of a transform.
struct Field {
  Image lps_mm;
  Beyond beyond = Beyond::zero;
  /// If this is a flow: its velocity, in voxels.
  std::optional<Image> velocity;
  int squarings = 0;
  Affine lps_to_voxel = lps_mm.grid.lps_to_voxel();

  /// The step as the sampler runs it: from the field's voxels to the world.
  kernels::FieldLink link() const {
    return {lps_mm.values.data(), lps_mm.extent(), beyond == Beyond::zero,
            lps_mm.grid.voxel_to_lps};
  }

  /// u at a point in voxels, continued beyond the border, and its derivative along each axis.
  std::pair<Vec3, Matrix3> with_slopes(const Vec3& voxel) const {
    using kernels::Lanes;
    const kernels::Cell cell = kernels::cell_around(voxel, lps_mm.extent());
    Lanes corners[8];
    for (int corner = 0; corner < 8; ++corner) {
      corners[corner] =
          kernels::vector_at<Lanes>(lps_mm.values.data(), cell.voxel(corner, lps_mm.extent()));
    }
    const auto blend = [&](const auto& read) {
      const Lanes lanes = kernels::blend(cell, read);
      return Vec3{lanes[0], lanes[1], lanes[2]};
    };
    const auto slope = [&](int axis) {
      const int bit = voxel[axis] < 0 ? 0 : 1 << axis;
      return blend([&](int corner) { return corners[corner | bit] - corners[corner & ~bit]; });
    };
    return {blend([&](int corner) { return corners[corner]; }), {{slope(0), slope(1), slope(2)}}};
  }
};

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

struct Chain {
  using Step = std::variant<Affine, std::shared_ptr<const Field>, FieldInverter>;

  /// In the order that a point passes them.
  std::vector<Step> steps;

  static const Chain& of(const Transform& transform);
  static Transform holding(std::vector<Step> steps);

  /// Moves points in place. They must be neighbours, since an inverse starts each from the last.
  void carry(std::span<Vec3> row) const;
};

}  // namespace voxwarp
