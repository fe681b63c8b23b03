#include <algorithm>
#include <cmath>

#include "core/log.h"
#include "core/ops/linear_change.h"
#include "core/ops/rearrange.h"
#include "core/ops/warp.h"
#include "data/transform/grid_transform.h"
#include "engine/optimisation/descent.h"
#include "engine/optimisation/stages.h"

namespace voxwarp {
namespace {

using kernels::LinearChange;

/// A linear map, followed by the start if that is not linear itself. It changes about the middle
/// of the fixed grid.
class LinearMap {
 public:
  LinearMap(const Transform& start, Motion motion, const WorkingPair& pair,
            const Objective& objective)
      : objective_(objective), map_(start.as_affine().value_or(Affine{})) {
    if (!start.as_affine()) rest_ = start;
    // Stretches count for less, so that rigid motion explains what it can first.
    constexpr double kStretch = 0.3;
    change_.normal = pair.plane_normal().value_or(Vec3{});
    change_.scaling = motion == Motion::rigid ? 0 : kStretch;
    change_.distortion = motion == Motion::affine ? kStretch : 0;
  }

  void enter(Level level) {
    level_ = std::move(level);
    const auto& [moving, fixed] = level_.grids;
    const Affine from_middle = Affine::translation(fixed.centre_lps());
    change_.before = from_middle.inverse() * fixed.voxel_to_lps;
    change_.after = (rest_ ? fixed : moving).lps_to_voxel() * map_ * from_middle;
    change_.radius = length(fixed.voxel_to_lps.linear * Vec3::of(fixed.extent)) / std::sqrt(12.0);
    if (rest_) rest_field_ = voxel_field(*rest_, fixed, moving, device());
  }

  void descend_on(Level level, int steps, double tolerance) {
    enter(std::move(level));
    const Grid& fixed = level_.grids.fixed;
    const auto [parameters, loss] =
        descend(level_, {kParameters, 0.3 * spacing_for(fixed), steps, tolerance},
                [&](const Tensor& varied) { return loss_of(level_.pair, varied); });
    // Joined, they take one wait for a GPU.
    const std::vector<float> both = join_channels(parameters, loss).to_host();
    const Affine from_middle = Affine::translation(fixed.centre_lps());
    map_ = map_ * from_middle * change_.change(both.data()) * from_middle.inverse();
    last_loss_ = both.back();
    enter(level_);
  }

  /// Over the whole fixed image, so that no map can win by leaving little overlap.
  float loss_everywhere() const {
    PairBatch pair = level_.pair;
    pair.moving.mask = pair.fixed.mask = {};
    return loss_of(pair, Tensor::zeros(device(), kParameters)).to_host()[0];
  }

  /// Over the overlap, at the last level.
  Tensor local_correlation_loss() const {
    return Objective(pairwise_losses(), {})
        .sum({"image"}, level_.pair, field_at(Tensor::zeros(device(), kParameters)));
  }

  const Level& level() const { return level_; }
  float last_loss() const { return last_loss_; }
  Transform transform() const { return rest_ ? Transform(map_).then(*rest_) : Transform(map_); }

 private:
  static constexpr Shape kParameters = Shape::vector(LinearChange::kParameters);

  Device& device() const { return level_.pair.fixed.image.device(); }

  Tensor field_at(const Tensor& parameters) const {
    const Tensor field =
        affine_field(linear_change(parameters, change_), level_.grids.fixed.extent);
    return rest_ ? compose(field, rest_field_) : field;
  }

  Tensor loss_of(const PairBatch& pair, const Tensor& parameters) const {
    return objective_.sum({"image", "label", "landmark"}, pair, field_at(parameters));
  }

  const Objective& objective_;
  Affine map_;
  std::optional<Transform> rest_;
  Tensor rest_field_;
  Level level_;
  LinearChange change_;
  float last_loss_ = NAN;
};

}  // namespace

StageResult run_stage(const AffineStage& stage, StageContext& context) {
  const std::string name =
      std::array{"rigid", "similarity", "affine"}.at(static_cast<int>(stage.motion));
  const Transform& start = context.so_far();
  if (stage.steps == 0) return {name, start, false};
  const bool is_swapped = context.pair().prefers_swapping() && start.as_affine();
  const WorkingPair pair = is_swapped ? context.pair().swapped() : context.pair();
  const auto turned = [&](const Transform& own) { return is_swapped ? own.inverse() : own; };
  const ImagePyramid& pyramid = context.linear_pyramid(is_swapped, stage.losses, stage.sampling);
  const Objective objective(stage.losses, pyramid.setup());

  int halvings = pyramid.halvings_for(stage.fewest_voxels);
  const auto descend_from = [&](const Transform& first) {
    LinearMap map(first, stage.motion, pair, objective);
    map.descend_on(pyramid.level(halvings), 2 * stage.steps, stage.tolerance);
    return map;
  };
  std::optional<LinearMap> best(descend_from(turned(start)));
  for (const Alignment restart : stage.restarts) {
    const LinearMap other = descend_from(Transform(first_guess(pair, restart)));
    if (other.loss_everywhere() < best->loss_everywhere()) best.emplace(other);
  }
  while (--halvings >= 0 && pyramid.known_voxels(halvings) <= stage.most_voxels)
    best->descend_on(pyramid.level(halvings), stage.steps, stage.tolerance);
  StageResult result{name, turned(best->transform()), true, -best->last_loss()};
  if (!stage.is_checked) return result;
  LinearMap before(turned(start), stage.motion, pair, objective);
  before.enter(best->level());
  const std::vector<float> losses =
      join_samples(best->local_correlation_loss(), before.local_correlation_loss()).to_host();
  if (losses[0] < 0.95F * losses[1]) return result;
  log_warning("{} to {}: {} matched the scans' details worse, so the linear map stays as it was",
              context.scans.moving.name, context.scans.fixed.name,
              stage.motion == Motion::affine ? "stretching" : "scaling");
  return {name, start, false, result.evidence};
}

}  // namespace voxwarp
