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
#include "engine/optimisation/optimise.h"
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

PairPlacement own_grids(const DeformableStage& stage, const WorkingPair& pair,
                        const std::optional<Affine>& start) {
  const Grid own = reoriented(pair.fixed.grid(), {});
  const double spacing_mm = stage.spacing_mm.value_or(spacing_for(own, kMostVoxels));
  const Grid fixed = at_spacing(own, spacing_mm);
  return {start ? carried_with_margin(fixed, *start, pair)
                : at_spacing(reoriented(pair.moving.grid(), {}), spacing_mm),
          fixed};
}

/// The flow of a velocity, followed by the start. The parameters are a correction to that velocity
/// before it is blurred, and in the end one to its flow.
class Deformation final : public Parametrisation {
 public:
  Deformation(const DeformableStage& stage, Transform start, const Workbench& bench)
      : stage_(stage),
        bench_(bench),
        start_(std::move(start)),
        pyramid_(bench.pair,
                 bench.grids ? *bench.grids : own_grids(stage, bench.pair, start_.as_affine()),
                 stage.losses, bench.device),
        objective_(stage.losses, pyramid_.setup()),
        blur_(blur_taps(stage.blur)) {}

  void descend_coarse_levels() {
    is_symmetric_ = stage_.is_symmetric;
    const int coarsest =
        stage_.levels > 0 ? stage_.levels - 1 : pyramid_.halvings_for(kFewestVoxels);
    for (int halvings = coarsest; halvings > 0; --halvings)
      descend(*this, pyramid_.level(halvings),
              {stage_.coarse_steps.value_or(2 * stage_.steps), stage_.tolerance});
    is_symmetric_ = false;
  }

  /// Of the scans at the last level, without the regularisers.
  float mismatch() const {
    if (!velocity_) return 0;
    const Tensor field = after_start(flow_of(velocity_));
    return sum_of(
               {objective_.of_images(level_.pair, field), objective_.of_guides(level_.pair, field)})
        .to_host()[0];
  }

  Transform finish() {
    descend(*this, pyramid_.level(0), {stage_.steps, stage_.tolerance});
    // The very field that the loss saw. The flow on its own coarser grid would be rougher.
    flow_ = flow_of(velocity_);
    blur_ = blur_taps(kDetailBlur);
    if (stage_.detail_steps > 0) descend(*this, level_, {stage_.detail_steps, stage_.tolerance});
    const auto& [moving, fixed] = level_.grids;
    Image field = download_volume(is_start_aligned() ? flow_ : after_start(flow_), 0, fixed);
    check_found_field(field, bench_.pair.fixed.scan(), bench_.pair.moving.scan());
    return is_start_aligned() ? displacement_between(std::move(field), fixed).then(start_)
                              : displacement_between(std::move(field), moving);
  }

  Freedom enter(Level level) override {
    if (flow_) return {flow_.shape(), kDetailStep * stage_.step_size, kDetailMomentum};
    level_ = std::move(level);
    const auto& [moving, fixed] = level_.grids;
    const Shape shape{1, fixed.extent.halved(), 3};
    velocity_ =
        velocity_ ? resize_field(velocity_, shape.extent) : Tensor::zeros(bench_.device, shape);
    start_field_ = voxel_field(start_, fixed, moving, bench_.device);
    prepare_images();
    return {shape, stage_.step_size};
  }

  Tensor loss(const Tensor& parameters) const override {
    const Tensor varied = corrected(parameters);
    const Tensor flow = flow_ ? varied : integrate(varied, kSquarings);
    const Tensor field = after_start(resize_field(flow, level_.grids.fixed.extent));
    Tensor images = objective_.of_images(level_.pair, field);
    if (images && is_symmetric_)
      images = combine(images, 0.5F,
                       objective_.of_images(turned_round_, flow_of(scale(varied, -1))), 0.5F);
    if (images && overlap_) images = scale_samples(images, overlap_);
    Tensor roughness = objective_.of_roughness(varied);
    if (flow_ && roughness) roughness = scale(roughness, kDetailStiffness);
    // The detail could not undo a flow that all but folds, so that has the penalty too.
    if (stage_.detail_steps > 0)
      roughness = add_weighted(roughness, fold_penalty(flow, kFoldMargin),
                               flow_ ? kFoldWeight : kFoldWeight / 4);
    return sum_of({images, objective_.of_guides(level_.pair, field), roughness});
  }

  void accept(const Tensor& parameters) override {
    (flow_ ? flow_ : velocity_) = corrected(parameters);
  }

 private:
  /// Whether the start takes the axes of the fixed grid to those of the moving one.
  bool is_start_aligned() const { return !bench_.grids && start_.as_affine(); }

  void prepare_images() {
    PairBatch& pair = level_.pair;
    const bool matches_contrast = stage_.matches_contrast && !stage_.losses.image.empty();
    if (!matches_contrast && !is_symmetric_ && !stage_.weighs_overlap) return;
    const Prediction so_far{.ddf = after_start(flow_of(velocity_))};
    if (matches_contrast) {
      pair = with_matched_contrast(
          pair, so_far.ddf, pyramid_.setup(),
          [&](const PairBatch& choice) { return objective_.of_images(choice, so_far.ddf); });
    }
    if (is_symmetric_) {
      const Tensor known = warp(pair.moving.mask, start_field_, Outside::zero);
      turned_round_ = {.moving = pair.fixed,
                       .fixed = {.image = warp(pair.moving.image, start_field_, Outside::zero),
                                 .mask = indicator(known, 0.99999F, 2)}};
    }
    if (!stage_.weighs_overlap) return;
    const Tensor mask = LossInputs(pair, so_far, pyramid_.setup()).mask();
    overlap_ = mean_squared_difference(mask, Tensor::zeros(bench_.device, mask.shape()), {});
  }

  Tensor corrected(const Tensor& parameters) const {
    Extent free = bench_.grids ? level_.grids.fixed.extent : Extent::cube(2);
    if (!bench_.grids && bench_.pair.plane_normal())
      free[thin_axis(reoriented(bench_.pair.fixed.grid(), {})).value()] = 1;
    return add(flow_ ? flow_ : velocity_, in_plane(filter(parameters, blur_), free));
  }

  Tensor flow_of(const Tensor& velocity) const {
    return resize_field(integrate(velocity, kSquarings), level_.grids.fixed.extent);
  }

  Tensor after_start(const Tensor& flow) const {
    if (!is_start_aligned()) return compose(flow, start_field_);
    const auto& [moving, fixed] = level_.grids;
    const auto [i, j, k] =
        (moving.lps_to_voxel() * start_.as_affine().value() * fixed.voxel_to_lps).linear.columns;
    const std::array ratios{static_cast<float>(i.x), static_cast<float>(j.y),
                            static_cast<float>(k.z)};
    return add(ratios == std::array{1.0F, 1.0F, 1.0F} ? flow : scale_components(flow, ratios),
               start_field_);
  }

  const DeformableStage& stage_;
  const Workbench& bench_;
  Transform start_;
  ImagePyramid pyramid_;
  StageObjective objective_;
  std::vector<double> blur_;
  Level level_;
  bool is_symmetric_ = false;
  /// The fixed scan as the moving one, and the moving scan where the start lays it.
  PairBatch turned_round_;
  Tensor overlap_;
  Tensor start_field_;
  Tensor velocity_;
  /// Once the velocity is final.
  Tensor flow_;
};

/// Whether two maps differ by more than a voxel, and by no more than a deformation could make up.
bool are_rivals(const Affine& a, const Affine& b, const Grid& fixed) {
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

Transform run_stage(const DeformableStage& stage, const Transform& start, Workbench& bench) {
  if (stage.steps == 0) return start;
  bench.free_linear_pyramid();
  const auto descend_from = [&](const Transform& first) {
    auto deformation = std::make_unique<Deformation>(stage, first, bench);
    deformation->descend_coarse_levels();
    return deformation;
  };
  std::unique_ptr<Deformation> best = descend_from(start);
  for (const Alignment restart : stage.restarts) {
    const Affine guess = first_guess(bench.pair, restart);
    if (!start.as_affine() ||
        !are_rivals(guess, start.as_affine().value(), bench.pair.fixed.grid()))
      continue;
    auto other = descend_from(Transform(guess));
    if (other->mismatch() < best->mismatch()) best = std::move(other);
  }
  return best->finish();
}

}  // namespace voxwarp
