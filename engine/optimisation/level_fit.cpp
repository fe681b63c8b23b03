#include "engine/optimisation/level_fit.h"

#include <algorithm>
#include <cmath>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/losses/regularity.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/warp.h"
#include "data/transform/grid_transform.h"
#include "engine/optimisation/contrast.h"
#include "engine/optimisation/descent.h"
#include "models/layers/layers.h"

namespace voxwarp {
namespace {

// The detail has eight times the velocity's parameters, and no flow to keep it from folding. So it
// takes smaller steps, against a firmer regulariser and penalty.
constexpr double kDetailStep = 0.7;
constexpr double kDetailBlur = 0.5;
constexpr float kDetailStiffness = 2.5F;
/// A ventricle at systole has well under half of its volume, which must cost nothing.
constexpr float kFoldMargin = 0.15F;
constexpr float kFoldWeight = 10;

Losses with_setting(Losses losses, const FitSetting& setting) {
  if (setting.image_loss) losses.image = {*setting.image_loss};
  for (ImageLoss& one : losses.image)
    std::visit([&](auto& own) { own.weight /= setting.stiffness; }, one);
  return losses;
}

}  // namespace

Tensor flow_of(const Tensor& velocity) { return integrate(velocity, 4); }

/// What the stage's losses make of a flow. It settles what depends on where the scans lie at first.
class LevelFit::Loss {
 public:
  Loss(const LevelFit& fit, const FitSetting& setting, const Tensor& first_flow)
      : fit_(fit),
        stage_(fit.stage_),
        objective_(with_setting(stage_.losses, setting), fit.data_),
        pair_(fit.level.pair) {
    const Prediction so_far{.ddf = fit.field_of(first_flow)};
    if (stage_.matches_contrast && !stage_.losses.image.empty() &&
        std::isfinite(setting.stiffness)) {
      pair_ = with_matched_contrast(pair_, so_far.ddf, fit.data_, [&](const PairBatch& choice) {
        return objective_.sum({"image"}, choice, so_far.ddf);
      });
    }
    if ((stage_.is_symmetric || setting.image_loss) && fit.halvings_ > 0) {
      const Tensor known = warp(pair_.moving.mask, fit.start_field_, Outside::zero);
      turned_round_ = {.moving = pair_.fixed,
                       .fixed = {.image = warp(pair_.moving.image, fit.start_field_, Outside::zero),
                                 .mask = indicator(known, 0.99999F, 2)}};
    }
    // The last steps are too short to change much of the overlap.
    if (fit.halvings_ == 0 && stage_.levels != 1) {
      pair_.fixed.mask = LossInputs(pair_, so_far, fit.data_).mask();
      pair_.moving.mask = {};
    }
    if (!stage_.weighs_overlap) return;
    const Tensor mask = LossInputs(pair_, so_far, fit.data_).mask();
    overlap_ = mean_squared_difference(mask, Tensor::zeros(mask.device(), mask.shape()), {});
  }

  Tensor of_velocity(const Tensor& velocity) const {
    const Tensor flow = flow_of(velocity);
    const Tensor field = fit_.field_of(flow);
    Tensor images = objective_.sum({"image"}, pair_, field);
    if (images && turned_round_.fixed.image) {
      const Tensor back = fit_.on_level(flow_of(scale(velocity, -1)));
      images = combine(images, 0.5F, objective_.sum({"image"}, turned_round_, back), 0.5F);
    }
    Tensor rough = roughness(velocity, 1);
    // The detail could not undo a flow that all but folds, so that has the penalty too.
    if (stage_.detail_steps > 0)
      rough = add_weighted(rough, fold_penalty(flow, kFoldMargin), kFoldWeight / 4);
    return total(images, field, rough);
  }

  Tensor of_detailed(const Tensor& flow) const {
    const Tensor field = fit_.field_of(flow);
    return total(objective_.sum({"image"}, pair_, field), field,
                 add_weighted(roughness(flow, kDetailStiffness), fold_penalty(flow, kFoldMargin),
                              kFoldWeight));
  }

 private:
  Tensor roughness(const Tensor& field, float factor) const {
    const Tensor sum = objective_.sum({"regularization"}, {}, field);
    return sum ? scale(sum, factor * static_cast<float>(stage_.smoothness)) : sum;
  }

  Tensor total(const Tensor& images, const Tensor& field, const Tensor& rough) const {
    return sum_of({images && overlap_ ? scale_samples(images, overlap_) : images,
                   objective_.sum({"label", "landmark"}, pair_, field), rough});
  }

  const LevelFit& fit_;
  const DeformableStage& stage_;
  Objective objective_;
  PairBatch pair_;
  /// The fixed scan as the moving one, and the moving scan where the start lays it.
  PairBatch turned_round_;
  Tensor overlap_;
};

LevelFit::LevelFit(const DeformableStage& stage, const Footing& footing, int halvings)
    : level(footing.pyramid.level(halvings)),
      stage_(stage),
      data_(footing.pyramid.setup()),

      halvings_(halvings),
      first_velocity_(footing.velocity) {
  const Grid& moving = level.grids.moving;
  const Grid& fixed = level.grids.fixed;
  start_field_ = voxel_field(footing.start, fixed, moving, level.pair.fixed.image.device());
  // The moving grid of a linear start has the fixed one's axes.
  if (const std::optional<Affine> map = footing.start.as_affine()) {
    const auto [i, j, k] = (moving.lps_to_voxel() * *map * fixed.voxel_to_lps).linear.columns;
    ratios_ = {static_cast<float>(i.x), static_cast<float>(j.y), static_cast<float>(k.z)};
  }

  if (const std::optional<Vec3>& normal = footing.normal) {
    const auto steepness = [&](int axis) {
      return std::abs(dot(*normal, slice_normal(fixed, axis)));
    };
    free_[std::ranges::max(std::array{0, 1, 2}, {}, steepness)] = 1;
  }
}

Tensor LevelFit::improved(const Tensor& velocity, const FitSetting& setting) const {
  const Tensor first =
      velocity ? resize_field(velocity, level.grids.fixed.extent.halved()) : at_rest();
  const Loss loss(*this, setting, flow_of(first));
  // Shorter steps need more of them to get as far, and so does a loss between contrasts.
  const double effort = setting.image_loss ? 2 : 1 / setting.stride;
  const int steps = halvings_ == 0 ? static_cast<int>(std::lround(effort * stage_.steps))
                                   : stage_.coarse_steps.value_or(2 * stage_.steps);
  // Once the coarsest levels have made the long moves, many long steps would only stir the field.
  // The finest level's steps are costly, so they are few and long.
  const double length = halvings_ == 0 ? 1.2 : halvings_ == 1 && velocity ? 0.6 : 1;
  const double step_size = length * setting.stride * stage_.step_size;
  const Tensor found = descend(
      level, {first.shape(), step_size, steps, stage_.tolerance},
      [&](const Tensor& change) { return loss.of_velocity(changed(first, change, stage_.blur)); });
  return changed(first, found, stage_.blur);
}

Tensor LevelFit::detailed_flow(const Tensor& velocity, const FitSetting& setting) const {
  // The very field that the loss saw. The flow on its own coarser grid would be rougher.
  Tensor flow = on_level(flow_of(velocity));
  if (stage_.detail_steps == 0) return flow;
  const Loss loss(*this, setting, flow);
  const Tensor found = descend(
      level, {flow.shape(), kDetailStep * stage_.step_size, stage_.detail_steps, stage_.tolerance},
      [&](const Tensor& change) { return loss.of_detailed(changed(flow, change, kDetailBlur)); });
  return changed(flow, found, kDetailBlur);
}

Tensor LevelFit::at_rest() const {
  if (first_velocity_) return resize_field(first_velocity_, level.grids.fixed.extent.halved());
  return Tensor::zeros(start_field_.device(), {1, level.grids.fixed.extent.halved(), 3});
}

Tensor LevelFit::field_of(const Tensor& flow) const {
  if (!ratios_) return compose(on_level(flow), start_field_);
  const bool is_scaled = *ratios_ != std::array{1.0F, 1.0F, 1.0F};
  return add(is_scaled ? scale_components(on_level(flow), *ratios_) : on_level(flow), start_field_);
}

Tensor LevelFit::on_level(const Tensor& flow) const {
  return resize_field(flow, level.grids.fixed.extent);
}

Tensor LevelFit::changed(const Tensor& field, const Tensor& change, double blur) const {
  return add(field, in_plane(blurred(change, blur), free_));
}

}  // namespace voxwarp
