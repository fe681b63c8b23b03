#include "data/transform/field_inverter.h"

#include "data/transform/interpolation.h"

namespace voxwarp {
namespace {

constexpr double kToleranceVoxels = 1e-3;
constexpr int kMostSteps = 30;
constexpr int kMostHalvings = 5;
// Below this share of the usual determinant, a derivative is no guide.
constexpr double kFlattest = 1e-3;

// The axes of a lattice are uncorrelated, so each slope is a covariance over a variance.
Affine fit_affine(const Image& field) {
  constexpr int kSamplesPerAxis = 32;
  Extent counts;
  for (int axis = 0; axis < 3; ++axis)
    counts[axis] = std::min(field.extent()[axis], kSamplesPerAxis);
  const Grid lattice = resized({field.extent(), {}}, counts);
  const Vec3 centre = field.grid.centre_voxel();

  Vec3 sum;
  Vec3 variance;
  std::array<Vec3, 3> covariance;
  for (int k = 0; k < counts.k; ++k) {
    for (int j = 0; j < counts.j; ++j) {
      for (int i = 0; i < counts.i; ++i) {
        const Vec3 voxel = lattice.voxel_to_lps(Vec3::of(i, j, k));
        const Vec3 displacement =
            Cell(field.extent(), 3, voxel).interpolate_vector(field.values.data());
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

double miss_mm(const FieldInverter::Sample& sample, const Vec3& moving_lps) {
  return length(sample.moving_lps - moving_lps);
}

}  // namespace

FieldInverter::FieldInverter(const DisplacementField& field)
    : field_(field.lps_mm),
      fit_(fit_affine(field_)),
      inverse_fit_(fit_.inverse()),
      tolerance_mm_(kToleranceVoxels * std::cbrt(std::abs(fit_.linear.determinant()))) {}

FieldInverter::Sample FieldInverter::solve(const Vec3& moving_lps,
                                           const std::optional<Sample>& nearby) const {
  if (!nearby) return descend(inverse_fit_(moving_lps), moving_lps);
  const Sample found = descend(nearby->voxel + newton_step(*nearby, moving_lps), moving_lps);
  if (miss_mm(found, moving_lps) <= tolerance_mm_) return found;
  const Sample afresh = solve(moving_lps);
  return miss_mm(afresh, moving_lps) < miss_mm(found, moving_lps) ? afresh : found;
}

[[gnu::flatten]] FieldInverter::Sample FieldInverter::sample(const Vec3& voxel) const {
  const Extent extent = field_.extent();
  const Affine& to_lps = field_.grid.voxel_to_lps;
  const auto [displacement, slopes] =
      Cell(extent, 3, voxel).vector_with_slopes(field_.values.data());
  Vec3 inside = voxel;
  Matrix3 derivative = fit_.linear;
  for (int axis = 0; axis < 3; ++axis) {
    if (voxel[axis] >= 0 && voxel[axis] < extent[axis] - 1) {
      derivative.columns[axis] = to_lps.linear.columns[axis] + slopes.columns[axis];
    } else {
      inside[axis] = voxel[axis] < 0 ? 0 : extent[axis] - 1;
    }
  }
  return {voxel, to_lps(inside) + displacement + fit_.linear * (voxel - inside), derivative};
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
    const double miss = miss_mm(best, moving_lps);
    if (miss <= tolerance_mm_) break;
    Vec3 step = newton_step(best, moving_lps);
    Sample next = sample(best.voxel + step);
    for (int halvings = 0; miss_mm(next, moving_lps) >= miss; ++halvings) {
      if (halvings == kMostHalvings) return best;
      step = 0.5 * step;
      next = sample(best.voxel + step);
    }
    best = next;
  }
  return best;
}

}  // namespace voxwarp
