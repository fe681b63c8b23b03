#include <cmath>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/warp.h"
#include "data/geometry/grid.h"
#include "data/transform/grid_transform.h"
#include "engine/batches.h"
#include "engine/optimisation/parametrisation.h"
#include "models/layers/layers.h"

namespace voxwarp {
namespace {

/// Unless the user chooses a spacing: a minute or two on a few cores.
constexpr double kMostVoxels = 8e6;
constexpr int kSquarings = 5;

/// The flow of a velocity, followed by the start. The parameters are a correction to that velocity
/// before it is blurred.
class Velocity final : public Parametrisation {
 public:
  /// `grids_hold_start`: the start takes each fixed voxel to the same voxel of the moving grid.
  Velocity(const DeformableStage& stage, const Pair& pair, Transform start, bool grids_hold_start)
      : pair_(pair),
        start_(std::move(start)),
        grids_hold_start_(grids_hold_start),
        step_size_(stage.step_size) {
    if (stage.blur > 0)
      blur_ = gaussian_taps(stage.blur, static_cast<int>(std::ceil(2.5 * stage.blur)));
  }

  Freedom enter(const PairPlacement& grids, Device& device) override {
    grids_ = grids;
    const Shape shape{1, grids.fixed.extent.halved(), 3};
    velocity_ = velocity_ ? resize_field(velocity_, shape.extent) : Tensor::zeros(device, shape);
    if (!grids_hold_start_) start_field_ = voxel_field(start_, grids.fixed, grids.moving, device);
    return {shape, step_size_};
  }

  Trial trial(const Tensor& parameters) const override {
    const Tensor velocity = corrected(parameters);
    return {field_of(velocity), velocity};
  }

  void accept(const Tensor& parameters) override { velocity_ = corrected(parameters); }

  Transform transform() const override {
    // The very field that the loss saw. The flow on its own coarser grid would be rougher.
    Image field = download_volume(field_of(velocity_), 0, grids_.fixed);
    check_found_field(field, pair_);
    return displacement_between(std::move(field), grids_.moving);
  }

 private:
  Tensor corrected(const Tensor& parameters) const {
    return add(velocity_, in_plane(filter(parameters, blur_), grids_.fixed.extent));
  }

  Tensor field_of(const Tensor& velocity) const {
    const Tensor flow = resize_field(integrate(velocity, kSquarings), grids_.fixed.extent);
    return start_field_ ? compose(flow, start_field_) : flow;
  }

  const Pair& pair_;
  Transform start_;
  bool grids_hold_start_;
  double step_size_;
  std::vector<double> blur_ = {1};
  PairPlacement grids_;
  Tensor velocity_;
  Tensor start_field_;
};

}  // namespace

StagePlan plan_stage(const DeformableStage& stage, const Pair& pair, const Transform& start,
                     const WorkingSpace& space) {
  StagePlan plan{.levels = stage.levels, .long_levels = stage.levels - 1};
  const std::optional<Affine> linear = space.grids ? std::nullopt : start.as_affine();
  if (space.grids) {
    plan.grids = *space.grids;
  } else {
    const Grid own = reoriented(pair.fixed.image.grid, {});
    const double spacing_mm = stage.spacing_mm.value_or(spacing_for(own, kMostVoxels));
    const Grid fixed = at_spacing(own, spacing_mm);
    plan.grids = {linear ? Grid{fixed.extent, *linear * fixed.voxel_to_lps}
                         : at_spacing(reoriented(pair.moving.image.grid, {}), spacing_mm),
                  fixed};
  }
  plan.candidates.push_back(std::make_unique<Velocity>(stage, pair, start, linear.has_value()));
  return plan;
}

}  // namespace voxwarp
