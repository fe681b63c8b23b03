#include <algorithm>

#include "data/geometry/grid.h"
#include "data/transform/chain.h"

namespace voxwarp {
namespace {

constexpr double kToleranceVoxels = 1e-3;
constexpr int kMostSteps = 30;
constexpr int kMostHalvings = 5;
// Below this share of the usual determinant, a derivative is no guide.
constexpr double kFlattest = 1e-3;

// The axes of a lattice are uncorrelated, so each slope is a covariance over a variance.
Affine fit_affine(const Field& step) {
  const Image& field = step.lps_mm;
  constexpr int kSamplesPerAxis = 32;
  const Grid lattice = coarsened({field.extent(), {}}, kSamplesPerAxis);
  const Extent counts = lattice.extent;
  const Vec3 centre = field.grid.centre_voxel();

  Vec3 sum;
  Vec3 variance;
  std::array<Vec3, 3> covariance;
  for (int k = 0; k < counts.k; ++k) {
    for (int j = 0; j < counts.j; ++j) {
      for (int i = 0; i < counts.i; ++i) {
        const Vec3 voxel = lattice.voxel_to_lps(Vec3::of(i, j, k));
        const Vec3 displacement = step.with_slopes(voxel).first;
        sum = sum + displacement;
        for (int axis = 0; axis < 3; ++axis) {
          const double deviation = voxel[axis] - centre[axis];
          variance[axis] += deviation * deviation;
          covariance[axis] = covariance[axis] + deviation * displacement;
        }
      }
    }
  }

  const Matrix3& undisplaced = field.grid.voxel_to_lps.linear;
  Matrix3 linear = undisplaced;
  for (int axis = 0; axis < 3; ++axis) {
    if (counts[axis] == 1) continue;
    linear.columns[axis] = linear.columns[axis] + (1 / variance[axis]) * covariance[axis];
  }
  constexpr double kCollapsed = 1e-9;
  if (std::abs(linear.determinant() / undisplaced.determinant()) < kCollapsed) linear = undisplaced;
  const Vec3 mean = (1 / static_cast<double>(counts.voxels())) * sum;
  return {linear, field.grid.centre_lps() + mean - linear * centre};
}

}  // namespace

FieldInverter::FieldInverter(std::shared_ptr<const Field> field, std::optional<Transform> guess)
    : field_(std::move(field)), guess_(std::move(guess)) {
  const Affine fit = fit_affine(*field_);
  inverse_fit_ = fit.inverse();
  continuation_ = (field_->beyond == Beyond::zero ? fit : field_->lps_mm.grid.voxel_to_lps).linear;
  // A field that goes on beyond its grid may be far coarser than the scans that it moves.
  constexpr double kFineVoxelMm = 0.5;
  const double voxel_mm = std::cbrt(std::abs(fit.linear.determinant()));
  tolerance_mm_ = kToleranceVoxels *
                  (field_->beyond == Beyond::zero ? voxel_mm : std::min(voxel_mm, kFineVoxelMm));
}

void FieldInverter::carry(std::span<Vec3> row) const {
  std::optional<Sample> found;
  for (Vec3& point : row) {
    if (found) found = descend(found->voxel + newton_step(*found, point), point);
    if (!found || found->miss_mm(point) > tolerance_mm_) {
      const Sample afresh = solve(point);
      if (!found || afresh.miss_mm(point) < found->miss_mm(point)) found = afresh;
    }
    point = field_->lps_mm.grid.voxel_to_lps(found->voxel);
  }
}

Matrix3 FieldInverter::jacobian(const Vec3& moving_lps) const {
  return field_->lps_mm.grid.voxel_to_lps.linear * solve(moving_lps).derivative.inverse();
}

FieldInverter::Sample FieldInverter::solve(const Vec3& moving_lps) const {
  return descend(guess_ ? field_->lps_to_voxel((*guess_)(moving_lps)) : inverse_fit_(moving_lps),
                 moving_lps);
}

[[gnu::flatten]] FieldInverter::Sample FieldInverter::sample(const Vec3& voxel) const {
  const Extent& extent = field_->lps_mm.grid.extent;
  const Affine& to_lps = field_->lps_mm.grid.voxel_to_lps;
  const auto [displacement, slopes] = field_->with_slopes(voxel);
  Vec3 inside = voxel;
  Matrix3 derivative = continuation_;
  for (int axis = 0; axis < 3; ++axis) {
    if (voxel[axis] >= 0 && voxel[axis] < extent[axis] - 1) {
      derivative.columns[axis] = to_lps.linear.columns[axis] + slopes.columns[axis];
    } else {
      inside[axis] = voxel[axis] < 0 ? 0 : extent[axis] - 1;
    }
  }
  return {voxel, to_lps(inside) + displacement + continuation_ * (voxel - inside), derivative};
}

Vec3 FieldInverter::newton_step(const Sample& from, const Vec3& moving_lps) const {
  const Vec3 miss = moving_lps - from.moving_lps;
  const double determinant = from.derivative.determinant();
  if (determinant * inverse_fit_.linear.determinant() <= kFlattest)
    return inverse_fit_.linear * miss;
  // Cramer's rule.
  const auto& [a, b, c] = from.derivative.columns;
  return (1 / determinant) *
         Vec3{dot(miss, cross(b, c)), dot(miss, cross(c, a)), dot(miss, cross(a, b))};
}

FieldInverter::Sample FieldInverter::descend(const Vec3& start, const Vec3& moving_lps) const {
  Sample best = sample(start);
  for (int steps = 0; steps < kMostSteps; ++steps) {
    const double miss = best.miss_mm(moving_lps);
    if (miss <= tolerance_mm_) break;
    Vec3 step = newton_step(best, moving_lps);
    Sample next = sample(best.voxel + step);
    for (int halvings = 0; next.miss_mm(moving_lps) >= miss; ++halvings) {
      if (halvings == kMostHalvings) return best;
      step = 0.5 * step;
      next = sample(best.voxel + step);
    }
    best = next;
  }
  return best;
}

}  // namespace voxwarp
