#include <algorithm>
#include <cmath>

#include "core/ops/warp.h"
#include "core/tape.h"
#include "data/geometry/grid.h"
#include "data/transform/grid_transform.h"
#include "engine/optimisation/parametrisation.h"

namespace voxwarp {
namespace {

/// Twelve numbers need no fine grid. The coarsest level has at least kFewestVoxels.
constexpr double kMostVoxels = 400'000;
constexpr double kFewestVoxels = 800;
constexpr int kParameters = 12;
using Values = std::vector<float>;

/// Takes out of a shift and a linear map all that leaves the plane of a grid with one slice.
void keep_in_plane(const Grid& grid, Vec3& shift, Matrix3& linear) {
  for (int axis = 0; axis < 3; ++axis) {
    if (grid.extent[axis] > 1) continue;
    const Vec3 across = grid.voxel_to_lps.linear.inverse().transposed().columns[axis];
    const Vec3 normal = (1 / length(across)) * across;
    Matrix3 projection;
    for (int c = 0; c < 3; ++c) projection.columns[c] = projection.columns[c] - normal[c] * normal;
    shift = projection * shift;
    linear = projection * linear * projection;
    for (int c = 0; c < 3; ++c) linear.columns[c] = linear.columns[c] + normal[c] * normal;
  }
}

/// A small change of the fixed world about the centre of `grid`: three shifts, three turns and six
/// stretches, each scaled to move a typical voxel by its value in millimetres. Stretches count for
/// less, so that a search explains what it can by rigid motion first.
Affine change_of(const Values& values, const Grid& grid) {
  constexpr double kStretch = 0.3;
  const double radius = length(grid.voxel_to_lps.linear * Vec3::of(grid.extent)) / std::sqrt(12.0);
  Vec3 shift{values[0], values[1], values[2]};
  Matrix3 linear;
  for (int a = 0; a < 3; ++a) {
    const int b = (a + 1) % 3;
    const double turn = values[3 + a] / radius;
    const double shear = kStretch * values[6 + a] / radius;
    linear.columns[a][b] += shear + turn;
    linear.columns[b][a] += shear - turn;
    linear.columns[a][a] += 2 * kStretch * values[9 + a] / radius;
  }
  keep_in_plane(grid, shift, linear);
  return Affine::translation(shift) * Affine::about(grid.centre_lps(), linear);
}

/// An affine map, followed by the start if that is not affine itself.
class AffineMap final : public Parametrisation {
 public:
  explicit AffineMap(const Transform& start) : map_(start.as_affine().value_or(Affine{})) {
    if (!start.as_affine()) rest_ = start;
  }

  Freedom enter(const PairPlacement& grids, Device& device) override {
    fixed_ = grids.fixed;
    lps_to_voxel_ = (rest_ ? grids.fixed : grids.moving).lps_to_voxel();
    if (rest_) rest_field_ = voxel_field(*rest_, grids.fixed, grids.moving, device);
    return {Shape::vector(kParameters), 0.3 * spacing_for(fixed_)};
  }

  Trial trial(const Tensor& parameters) const override {
    Tensor theta =
        Tensor::from_host(parameters.device(), parameters.shape(), theta_at(parameters.to_host()));
    const GradientSink sink = sink_of(parameters);
    record(theta, !!sink, [this, sink](const Tensor& by_theta) {
      sink->add(Tensor::from_host(by_theta.device(), by_theta.shape(),
                                  by_parameters(by_theta.to_host())));
    });
    const Tensor field = affine_field(theta, fixed_.extent);
    return {rest_ ? compose(field, rest_field_) : field};
  }

  void accept(const Tensor& parameters) override {
    map_ = map_ * change_of(parameters.to_host(), fixed_);
  }

  Transform transform() const override {
    return rest_ ? Transform(map_).then(*rest_) : Transform(map_);
  }

 private:
  /// See affine_field().
  Values theta_at(const Values& parameters) const {
    const Affine in_voxels =
        lps_to_voxel_ * (map_ * change_of(parameters, fixed_)) * fixed_.voxel_to_lps;
    const auto& [i, j, k] = in_voxels.linear.columns;
    Values theta;
    for (const Vec3& row : {i, j, k, in_voxels.offset}) {
      for (int c = 0; c < 3; ++c) theta.push_back(static_cast<float>(row[c]));
    }
    return theta;
  }

  /// Theta is linear in the parameters, so a difference is its exact derivative.
  Values by_parameters(const Values& by_theta) const {
    const Values at_zero = theta_at(Values(kParameters));
    Values gradient(kParameters);
    for (int n = 0; n < kParameters; ++n) {
      Values unit(kParameters);
      unit[n] = 1;
      const Values at_one = theta_at(unit);
      for (int t = 0; t < kParameters; ++t) gradient[n] += by_theta[t] * (at_one[t] - at_zero[t]);
    }
    return gradient;
  }

  Affine map_;
  std::optional<Transform> rest_;
  Tensor rest_field_;
  Grid fixed_;
  Affine lps_to_voxel_;
};

}  // namespace

StagePlan plan_stage(const AffineStage& stage, const Pair& pair, const Transform& start,
                     const WorkingSpace&) {
  const double spacing_mm = spacing_for(pair.fixed.image.grid, kMostVoxels);
  const auto grid_for = [&](const Grid& own) {
    // A moving scan may cover far more than the fixed one, but not without bound.
    return at_spacing(reoriented(own, {}),
                      std::max(spacing_mm, spacing_for(own, 20 * kMostVoxels) / 2));
  };
  StagePlan plan{.grids = {grid_for(pair.moving.image.grid), grid_for(pair.fixed.image.grid)},
                 .long_levels = 1};
  const Extent finest = plan.grids.fixed.extent;
  const int axes = std::min({finest.i, finest.j, finest.k}) == 1 ? 2 : 3;
  plan.levels += std::max(
      0, static_cast<int>(std::log2(static_cast<double>(finest.voxels()) / kFewestVoxels) / axes));
  plan.candidates.push_back(std::make_unique<AffineMap>(start));
  for (const Alignment restart : stage.restarts) {
    plan.candidates.push_back(
        std::make_unique<AffineMap>(Transform(translation_for(pair, restart))));
  }
  return plan;
}

}  // namespace voxwarp
