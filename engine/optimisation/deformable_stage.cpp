#include <algorithm>
#include <cmath>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/losses/regularity.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/warp.h"
#include "data/transform/grid_transform.h"
#include "engine/batches.h"
#include "engine/optimisation/contrast.h"
#include "engine/optimisation/descent.h"
#include "engine/optimisation/stages.h"
#include "models/layers/layers.h"

namespace voxwarp {
namespace {

/// Unless the user chooses a spacing: a minute or two on a few cores.
constexpr double kMostVoxels = 8e6;
constexpr double kFewestVoxels = 1000;
constexpr int kSquarings = 5;

// The detail has eight times the velocity's parameters, and no flow to keep it from folding. So it
// takes smaller steps, against a firmer regulariser and a penalty.
constexpr double kDetailStep = 0.6;
/// With more, its few steps would end while it still swings.
constexpr double kDetailMomentum = 0.8;
constexpr double kDetailBlur = 0.5;
constexpr float kDetailStiffness = 4;
constexpr float kFoldMargin = 0.5F;
constexpr float kFoldWeight = 10;

std::vector<double> blur_taps(double sigma) {
  return sigma > 0 ? gaussian_taps(sigma, static_cast<int>(std::ceil(2.5 * sigma)))
                   : std::vector{1.0};
}

/// The fixed grid carried into the moving scan, with a margin for what may move in from beyond it.
Grid carried_with_margin(const Grid& fixed, const Affine& map, const WorkingPair& pair) {
  Grid grid{fixed.extent, map * fixed.voxel_to_lps};
  if (pair.plane_normal()) return grid;
  const Grid& own = pair.moving.grid();
  const VoxelBox scan = carried({Vec3::all(-0.5), Vec3::of(own.extent) - Vec3::all(0.5)},
                                grid.lps_to_voxel() * own.voxel_to_lps);
  const double most = 0.08 * std::max({fixed.extent.i, fixed.extent.j, fixed.extent.k});
  // In fours, so that the voxels of the coarser levels lie on each other too.
  const auto margin = [&](double beyond) {
    return 4 * static_cast<int>(std::lround(std::clamp(beyond, 0.0, most) / 4));
  };
  Vec3 first;
  for (int axis = 0; axis < 3; ++axis) {
    const int before = margin(-0.5 - scan.low[axis]);
    grid.extent[axis] += before + margin(scan.high[axis] + 0.5 - fixed.extent[axis]);
    first[axis] = -before;
  }
  return {grid.extent, grid.voxel_to_lps * Affine::translation(first)};
}

/// Over the whole of both scans.
PairPlacement own_grids(const DeformableStage& stage, const WorkingPair& pair,
                        const std::optional<Affine>& start) {
  const Grid own = reoriented(pair.fixed.grid(), {});
  const double spacing_mm = stage.spacing_mm.value_or(spacing_for(own, kMostVoxels));
  const Grid fixed = at_spacing(own, spacing_mm);
  return {start ? carried_with_margin(fixed, *start, pair)
                : at_spacing(reoriented(pair.moving.grid(), {}), spacing_mm),
          fixed};
}

/// One level of the pair, and what the stage's losses make of a flow there, which its start
/// follows.
class LevelLoss {
 public:
  LevelLoss(const DeformableStage& stage, const ImagePyramid& pyramid, int halvings,
            const Transform& start, const std::optional<Vec3>& normal)
      : level(pyramid.level(halvings)),
        stage_(stage),
        data_(pyramid.setup()),
        objective_(stage.losses, data_) {
    const auto& [moving, fixed] = level.grids;
    start_field_ = voxel_field(start, fixed, moving, level.pair.fixed.image.device());
    // The moving grid of a linear start has the fixed one's axes.
    if (const std::optional<Affine> map = start.as_affine()) {
      const auto [i, j, k] = (moving.lps_to_voxel() * *map * fixed.voxel_to_lps).linear.columns;
      ratios_ = {static_cast<float>(i.x), static_cast<float>(j.y), static_cast<float>(k.z)};
    }
    const auto steepness = [&](int axis) {
      return std::abs(dot(*normal, slice_normal(level.grids.fixed, axis)));
    };
    if (normal) free_[std::ranges::max(std::array{0, 1, 2}, {}, steepness)] = 1;
  }

  /// Settles what depends on where `velocity` lays the scans on each other.
  void prepare(const Tensor& velocity, bool is_symmetric) {
    PairBatch& pair = level.pair;
    const Prediction so_far{.ddf = field_of(integrate(velocity, kSquarings))};
    if (stage_.matches_contrast && !stage_.losses.image.empty()) {
      pair = with_matched_contrast(pair, so_far.ddf, data_, [&](const PairBatch& choice) {
        return objective_.sum({"image"}, choice, so_far.ddf);
      });
    }
    if (is_symmetric) {
      const Tensor known = warp(pair.moving.mask, start_field_, Outside::zero);
      turned_round_ = {.moving = pair.fixed,
                       .fixed = {.image = warp(pair.moving.image, start_field_, Outside::zero),
                                 .mask = indicator(known, 0.99999F, 2)}};
    }
    if (!stage_.weighs_overlap) return;
    const Tensor mask = LossInputs(pair, so_far, data_).mask();
    overlap_ = mean_squared_difference(mask, Tensor::zeros(mask.device(), mask.shape()), {});
  }

  /// `field` with a blurred change, which stays in the plane of two slices.
  Tensor changed(const Tensor& field, const Tensor& change, double blur) const {
    return add(field, in_plane(filter(change, blur_taps(blur)), free_));
  }

  Tensor on_level(const Tensor& flow) const { return resize_field(flow, level.grids.fixed.extent); }

  /// From fixed voxels to moving ones.
  Tensor field_of(const Tensor& flow) const {
    if (!ratios_) return compose(on_level(flow), start_field_);
    const bool is_scaled = *ratios_ != std::array{1.0F, 1.0F, 1.0F};
    return add(is_scaled ? scale_components(on_level(flow), *ratios_) : on_level(flow),
               start_field_);
  }

  /// Without the regularisers.
  float mismatch(const Tensor& velocity) const {
    return objective_
        .sum({"image", "label", "landmark"}, level.pair, field_of(integrate(velocity, kSquarings)))
        .to_host()[0];
  }

  Tensor of_velocity(const Tensor& velocity) const {
    const Tensor flow = integrate(velocity, kSquarings);
    const Tensor field = field_of(flow);
    Tensor images = objective_.sum({"image"}, level.pair, field);
    if (images && turned_round_.fixed.image) {
      const Tensor back = on_level(integrate(scale(velocity, -1), kSquarings));
      images = combine(images, 0.5F, objective_.sum({"image"}, turned_round_, back), 0.5F);
    }
    if (images && overlap_) images = scale_samples(images, overlap_);
    Tensor roughness = objective_.sum({"regularization"}, {}, velocity);
    // The detail could not undo a flow that all but folds, so that has the penalty too.
    if (stage_.detail_steps > 0)
      roughness = add_weighted(roughness, fold_penalty(flow, kFoldMargin), kFoldWeight / 4);
    return sum_of({images, objective_.sum({"label", "landmark"}, level.pair, field), roughness});
  }

  Tensor of_detailed(const Tensor& flow) const {
    const Tensor field = field_of(flow);
    Tensor images = objective_.sum({"image"}, level.pair, field);
    if (images && overlap_) images = scale_samples(images, overlap_);
    Tensor roughness = objective_.sum({"regularization"}, {}, flow);
    if (roughness) roughness = scale(roughness, kDetailStiffness);
    roughness = add_weighted(roughness, fold_penalty(flow, kFoldMargin), kFoldWeight);
    return sum_of({images, objective_.sum({"label", "landmark"}, level.pair, field), roughness});
  }

  Level level;

 private:
  const DeformableStage& stage_;
  DataSetup data_;
  Objective objective_;
  Tensor start_field_;
  std::optional<std::array<float, 3>> ratios_;
  Extent free_ = Extent::cube(2);
  /// The fixed scan as the moving one, and the moving scan where the start lays it.
  PairBatch turned_round_;
  Tensor overlap_;
};

/// A stationary velocity, improved from level to level, whose flow comes before `start`.
struct Flow {
  void descend_on(int halvings, const DeformableStage& stage, const std::optional<Vec3>& normal) {
    LevelLoss& on = loss.emplace(stage, pyramid, halvings, start, normal);
    const Shape shape{1, on.level.grids.fixed.extent.halved(), 3};
    velocity = velocity ? resize_field(velocity, shape.extent)
                        : Tensor::zeros(on.level.pair.fixed.image.device(), shape);
    on.prepare(velocity, stage.is_symmetric && halvings > 0);
    const Minimum found =
        descend(on.level,
                {shape, stage.step_size,
                 halvings > 0 ? stage.coarse_steps.value_or(2 * stage.steps) : stage.steps,
                 stage.tolerance},
                [&](const Tensor& change) {
                  return on.of_velocity(on.changed(velocity, change, stage.blur));
                });
    velocity = on.changed(velocity, found.parameters, stage.blur);
    last_loss = found.loss;
  }

  Transform start;
  ImagePyramid pyramid;
  Tensor velocity;
  /// At the latest level.
  std::optional<LevelLoss> loss;
  Tensor last_loss;
};

/// `flow` with a small displacement added at each voxel.
Tensor with_detail(const Tensor& flow, const LevelLoss& on, const DeformableStage& stage) {
  if (stage.detail_steps == 0) return flow;
  const Minimum found = descend(
      on.level,
      {flow.shape(), kDetailStep * stage.step_size, stage.detail_steps, stage.tolerance,
       kDetailMomentum},
      [&](const Tensor& change) { return on.of_detailed(on.changed(flow, change, kDetailBlur)); });
  return on.changed(flow, found.parameters, kDetailBlur);
}

/// Whether two maps differ by more than a voxel, and by no more than a deformation could make up.
bool are_near_but_distinct(const Affine& a, const Affine& b, const Grid& fixed) {
  double most_mm = 0;
  for (int axis = 0; axis < 3; ++axis) {
    for (const double side : {-0.25, 0.25}) {
      const Vec3 at =
          fixed.centre_lps() + side * fixed.extent[axis] * fixed.voxel_to_lps.linear.columns[axis];
      most_mm = std::max(most_mm, length(a(at) - b(at)));
    }
  }
  return most_mm > spacing_for(fixed) &&
         most_mm < 0.1 * length(fixed.voxel_to_lps.linear * Vec3::of(fixed.extent));
}

}  // namespace

StageResult run_stage(DeformableStage stage, StageContext& context) {
  const Transform& start = context.so_far();
  if (stage.steps == 0) return {"deformable", start, false};
  context.free_linear_pyramid();
  std::optional<PairPlacement> seen;
  if (std::optional<NetworkView>& view = context.found.network) {
    const std::optional<double> mm = stage.spacing_mm;
    seen =
        mm ? PairPlacement{at_spacing(view->grids.moving, *mm), at_spacing(view->grids.fixed, *mm)}
           : view->grids;
    if (!stage.losses.label.empty() && !context.take_predicted_labels(*seen))
      stage.losses.label.clear();
    // What else the network gave takes memory, and no longer describes the transform.
    if (context.found.stages.size() + 1 == context.pipeline.stages.size())
      view = {*seen, view->intensity};
    if (stage.losses.label.empty() && stage.losses.image.empty())
      return {"deformable", start, false};
  }
  const WorkingPair& pair = context.pair();
  const auto coarse_flow_from = [&](const Transform& first) {
    auto flow =
        std::make_unique<Flow>(Flow{first,
                                    {pair, seen ? *seen : own_grids(stage, pair, first.as_affine()),
                                     stage.losses, context.device}});
    const int coarsest =
        stage.levels > 0 ? stage.levels - 1 : flow->pyramid.halvings_for(kFewestVoxels);
    for (int halvings = coarsest; halvings > 0; --halvings)
      flow->descend_on(halvings, stage, pair.plane_normal());
    return flow;
  };
  std::unique_ptr<Flow> best = coarse_flow_from(start);
  for (const Alignment restart : stage.restarts) {
    const Affine guess = first_guess(pair, restart);
    if (!best->loss || !start.as_affine() ||
        !are_near_but_distinct(guess, start.as_affine().value(), pair.fixed.grid()))
      continue;
    auto other = coarse_flow_from(Transform(guess));
    if (other->loss.value().mismatch(other->velocity) < best->loss->mismatch(best->velocity))
      best = std::move(other);
  }
  best->descend_on(0, stage, pair.plane_normal());

  // The very field that the loss saw. The flow on its own coarser grid would be rougher.
  const LevelLoss& finest = best->loss.value();
  const Tensor flow =
      with_detail(finest.on_level(integrate(best->velocity, kSquarings)), finest, stage);
  const auto& [moving, fixed] = finest.level.grids;
  const bool is_linear = best->start.as_affine().has_value();
  Image field = download_volume(is_linear ? flow : finest.field_of(flow), 0, fixed);
  check_found_field(field, context.scans);
  return {
      "deformable",
      is_linear ? displacement_between(std::move(field), fixed).then(best->start)
                : displacement_between(std::move(field), moving),
      true, -best->last_loss.to_host()[0],
      in_millimetres(download_volume(best->velocity, 0, resized(fixed, best->velocity.extent())))};
}

}  // namespace voxwarp
