#include <algorithm>
#include <cmath>

#include "core/ops/axis_map.h"
#include "data/preprocess/patch.h"
#include "data/transform/grid_transform.h"
#include "data/transform/unfold.h"
#include "engine/batches.h"
#include "engine/optimisation/flow_trials.h"
#include "engine/optimisation/large_scans.h"
#include "engine/optimisation/stages.h"

namespace voxwarp {
namespace {

constexpr double kFewestVoxels = 1000;
/// For DeformableStage::seeks_small_changes: the stiffness between scans that agree in full. It
/// rises as they agree less, up to where nothing would move.
constexpr double kStiffnessOfTwins = 3;
constexpr double kMostStiffness = 256;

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
PairPlacement own_grids(const DeformableStage& stage, StageContext& context,
                        const std::optional<Affine>& start) {
  const WorkingPair& pair = context.pair();
  const double most_voxels =
      is_huge(context.scans.fixed.image.grid) ? kReducedVoxels : kMostWorkingVoxels;
  const Grid own = reoriented(pair.fixed.grid(), {});
  const double spacing_mm = stage.spacing_mm.value_or(
      std::max(spacing_for(own, most_voxels), shared_spacing_mm(pair, start.value_or(Affine{}))));
  const Grid fixed = at_spacing(own, spacing_mm);
  return {start ? carried_with_margin(fixed, *start, pair)
                : at_spacing(reoriented(pair.moving.grid(), {}), spacing_mm),
          fixed};
}

/// The scan's own voxels that lie within `seen`, a network's grid. Along an axis where they are
/// clearly finer than its voxels, there are as few as it has.
Grid own_voxels_within(const Grid& seen, const Scan& of) {
  constexpr double kClearlyFiner = 0.8;
  const Grid scan = reoriented(of.image.grid, {});
  const Affine to_scan = scan.lps_to_voxel() * seen.voxel_to_lps;
  const VoxelBox box = carried({Vec3::all(-0.5), Vec3::of(seen.extent) - Vec3::all(0.5)}, to_scan);
  Vec3 first;
  Extent extent;
  Extent fewer;
  for (int axis = 0; axis < 3; ++axis) {
    first[axis] = std::clamp(std::round(box.low[axis] + 0.5), 0.0, scan.extent[axis] - 1.0);
    extent[axis] = static_cast<int>(std::clamp(std::round(box.high[axis] + 0.5) - first[axis], 1.0,
                                               scan.extent[axis] - first[axis]));
    const double ratio = length(to_scan.linear.inverse().columns[axis]);
    fewer[axis] =
        ratio < kClearlyFiner ? static_cast<int>(std::ceil(ratio * extent[axis])) : extent[axis];
  }
  return resized({extent, scan.voxel_to_lps * Affine::translation(first)}, fewer);
}

/// Over the network's field of view, at the finest resolution that refinement is to use.
PairPlacement fine_grids(const DeformableStage& stage, const NetworkView& view) {
  const auto finer = [&](const Grid& seen) {
    return stage.spacing_mm
               ? at_spacing(seen, *stage.spacing_mm)
               : resized(seen, PatchShape{seen.extent, view.zoom.value_or(Extent{})}.extent());
  };
  return {finer(view.grids.moving), finer(view.grids.fixed)};
}

/// Whether two maps differ by more than a voxel, and by no more than a deformation could make up.
bool are_near_but_distinct(const Affine& a, const Affine& b, const Grid& fixed) {
  const double most_mm = distance_mm(Transform(a), Transform(b), fixed);
  return most_mm > spacing_for(fixed) &&
         most_mm < 0.1 * length(fixed.voxel_to_lps.linear * Vec3::of(fixed.extent));
}

/// `grid`, with no more voxels along any axis than `scan` has there.
Grid no_finer_than(const Grid& grid, const Grid& scan) {
  Extent extent = grid.extent;
  for (int axis = 0; axis < 3; ++axis) {
    const double ratio =
        length(scan.lps_to_voxel().linear * grid.voxel_to_lps.linear.columns[axis]);
    extent[axis] =
        static_cast<int>(std::clamp<long>(std::lround(ratio * extent[axis]), 1, extent[axis]));
  }
  return resized(grid, extent);
}

/// `flow` and then the start, without folds. Skipping voxels could make new ones, so they are taken
/// out on a grid that the saved field only refines.
Transform transform_of(const Tensor& flow, const LevelFit& fit, const Transform& start,
                       const StageContext& context) {
  const auto& [moving, fixed] = fit.level.grids;
  const bool is_linear = start.as_affine().has_value();
  Image voxels = download_volume(is_linear ? flow : fit.field_of(flow), 0, fixed);
  check_found_field(voxels, context.scans);
  const Grid& own = context.scans.fixed.image.grid;
  Image field = displacement_between(std::move(voxels), is_linear ? fixed : moving)
                    .as_field(is_linear ? no_finer_than(fixed, own) : own, &context.device);
  unfold(field);
  const Transform bend = Transform::displacement(std::move(field), Beyond::nearest);
  return is_linear ? bend.then(start) : bend;
}

/// `start` itself, unless it folds.
Transform without_folds(const Transform& start, const StageContext& context) {
  if (start.as_affine()) return start;
  Image field = start.as_field(context.scans.fixed.image.grid, &context.device);
  return unfold(field) ? Transform::displacement(std::move(field), Beyond::nearest) : start;
}

/// A start, and what the coarser levels made of it.
struct Attempt {
  Footing footing;
  FlowChoice choice;
};

Attempt attempt(const DeformableStage& stage, const Transform& start, const PairPlacement& grids,
                StageContext& context, const Attempt* rival, const Transform* guess = nullptr) {
  const WorkingPair& pair = context.pair();
  Footing footing{start, {pair, grids, stage.losses, context.device}, pair.plane_normal()};
  if (guess != nullptr) {
    // A smooth displacement is close to its own velocity.
    const Grid coarse = resized(grids.fixed, grids.fixed.extent.halved());
    footing.velocity = voxel_field(guess->then(start.inverse()), coarse, coarse, context.device);
  }
  const int coarsest =
      stage.levels > 0 ? stage.levels - 1 : footing.pyramid.halvings_for(kFewestVoxels);
  // The trials keep to a level that costs little. After a network, they have less to settle.
  const double enough = context.found.network ? 25'000 : 40'000;
  const int tried = footing.pyramid.known_voxels(2) > enough ? 2 : 1;
  FlowChoice choice;
  if (stage.is_adaptive && !stage.losses.image.empty()) {
    DeformableStage plain = stage;
    plain.smoothness = 1;
    choice =
        choose_flow(plain, footing, tried, coarsest, rival != nullptr ? &rival->choice : nullptr);
  }
  // A guess that coarse trials cannot improve has done their work, and finer levels remain.
  if (guess != nullptr && choice.is_clear && !choice.velocity) {
    choice.velocity = footing.velocity;
    choice.setting = {};
  }
  const int judged = choice.finest;
  if (is_guided(stage) || (choice.is_clear && judged < tried)) choice.finest = 0;
  const double stiffest = kStiffnessOfTwins / std::pow(choice.evidence.agreement, 2);
  const bool is_too_stiff =
      stage.seeks_small_changes && stiffest < std::min(choice.setting.stiffness, kMostStiffness);
  if (is_too_stiff) choice.setting.stiffness = stiffest;
  const bool starts_anew =
      is_too_stiff ||
      (choice.velocity ? stage.smoothness != 1 : is_guided(stage) || !stage.is_adaptive);
  if (starts_anew) choice.velocity = LevelFit(stage, footing, coarsest).at_rest();
  for (int halvings = starts_anew ? coarsest : judged; choice.velocity && halvings > choice.finest;
       --halvings)
    choice.velocity = LevelFit(stage, footing, halvings).improved(choice.velocity, choice.setting);
  return {std::move(footing), std::move(choice)};
}

}  // namespace

StageResult run_stage(DeformableStage stage, StageContext& context) {
  const Transform& start = context.so_far();
  const bool is_needed =
      !context.found.network || std::exchange(context.found.network->needs_refinement, true);
  if (stage.steps == 0 || !is_needed) return {"deformable", without_folds(start, context), false};
  context.free_linear_pyramid();
  std::optional<PairPlacement> seen;
  // If the network's field is only a guess: the linear map that it was found from.
  std::optional<Transform> linear_start;
  if (std::optional<NetworkView>& view = context.found.network) {
    const PairPlacement fine = fine_grids(stage, *view);
    // Any other voxels than the scans' own would blur both the images and the saved field.
    seen = stage.spacing_mm || view->zoom
               ? PairPlacement{own_voxels_within(fine.moving, context.scans.moving),
                               own_voxels_within(fine.fixed, context.scans.fixed)}
               : fine;
    if (std::exchange(view->is_only_a_guess, false)) linear_start = starting_alignment(view->grids);
    // Its weights were chosen on other scans than these.
    if (view->trust < 1) stage.is_adaptive = true;
    for (LabelLoss& one : stage.losses.label)
      std::visit([&](auto& own) { own.weight *= view->trust; }, one);
    if (!stage.losses.label.empty() && !context.take_predicted_labels(fine, *seen))
      stage.losses.label.clear();
    // What else the network gave takes memory, and no longer describes the transform.
    if (context.found.stages.size() + 1 >= context.pipeline.stages.size())
      view = {fine, view->intensity};
    if (stage.losses.label.empty() && stage.losses.image.empty())
      return {"deformable", without_folds(start, context), false};
  }
  if (stage.is_adaptive) context.leave_out_missing_tissue(Missing::where_seen);
  const WorkingPair& pair = context.pair();
  const auto attempt_from = [&](const Transform& first, const Attempt* rival) {
    return attempt(stage, first, seen ? *seen : own_grids(stage, context, first.as_affine()),
                   context, rival);
  };
  Attempt best = linear_start ? attempt(stage, *linear_start,
                                        own_grids(stage, context, linear_start->as_affine()),
                                        context, nullptr, &start)
                              : attempt_from(start, nullptr);
  for (const Alignment restart : stage.restarts) {
    const Affine guess = first_guess(pair, restart);
    const std::optional<Affine> linear = start.as_affine();
    if (!stage.is_adaptive || !linear || !are_near_but_distinct(guess, *linear, pair.fixed.grid()))
      continue;
    Attempt other = attempt_from(Transform(guess), &best);
    // The simpler account wins a tie: a start that needs no deformation, and then one that needed
    // no fit.
    const double margin = best.choice.velocity ? 0.95 : 1.3;
    if (other.choice.velocity && other.choice.significance > margin * best.choice.significance)
      best = std::move(other);
  }
  const auto& [footing, choice] = best;
  StageResult result{"deformable", start, false, choice.evidence};
  if (!choice.velocity) {
    result.transform = without_folds(start, context);
    return result;
  }

  // The pyramid has all that the finest level needs.
  if (is_huge(context.scans.fixed.image.grid)) context.forget_pair();
  const LevelFit finest(stage, footing, choice.finest);
  const Tensor velocity = finest.improved(choice.velocity, choice.setting);
  const Grid& fixed = finest.level.grids.fixed;
  result.transform =
      transform_of(finest.detailed_flow(velocity, choice.setting), finest, footing.start, context);
  result.was_kept = true;
  result.velocity = in_millimetres(download_volume(velocity, 0, resized(fixed, velocity.extent())));
  if (!stage.losses.image.empty() && std::isfinite(choice.setting.stiffness))
    result.image_loss = name_of(choice.setting.image_loss.value_or(stage.losses.image[0]));
  result.stiffness = choice.setting.stiffness * stage.smoothness;
  result.spacing_mm = spacing_for(fixed);
  return result;
}

}  // namespace voxwarp
