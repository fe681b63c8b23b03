// The one way to register a pair: `register`, `predict`, a series, a template and training's
// alignment are each a list of stages.
#pragma once

#include <functional>

#include "core/config/keys.h"
#include "data/preprocess/placement.h"
#include "voxwarp/registration.h"

namespace voxwarp {

struct Pipeline;

/// How a network saw a pair, and what it gave besides a transform.
struct NetworkView {
  PairPlacement grids;
  IntensityScaling intensity;
  /// In voxels: the velocity whose integral is the field, if there is one.
  std::optional<Image> velocity;
  /// Of an affine backbone: see affine_field().
  std::vector<float> theta;
  /// If there is no transform: carries one soft mask from the moving grid to the fixed one.
  std::function<Image(const Image&)> predict_mask;
  /// If the network can label scans: class indices of the moving (0) or the fixed one (1), on a
  /// grid over the same space as its own. That is the one given, unless it has learnt finer detail.
  std::function<Image(int side, const Grid&)> segment;
  /// How many of those finer voxels lie along each of its own.
  std::optional<Extent> zoom;
  /// True for a network that has learnt from images alone. Its field holds nothing that they could
  /// not show, so refinement starts from it but need not keep it.
  bool is_only_a_guess = false;
  /// From 0 to 1: how far refinement may go by the network's labels and its validated weights.
  double trust = 1;
  /// False if validation found that refinement harms such pairs. The next deformable stage then
  /// only takes out folds.
  bool needs_refinement = true;
  /// See NetworkStage::gives_way. With some trust left, both run, and the scans' detail decides.
  std::shared_ptr<const Pipeline> replacement;
};

struct Registration {
  /// How the scans were laid on each other to begin with, which the metrics "before" describe.
  Transform start;
  /// One of the two: a network may predict the moving label on the fixed grid, and no transform.
  std::optional<Transform> transform;
  std::optional<Image> warped_label;
  std::optional<NetworkView> network;
  /// What the last linear stage gave. After a start that holds a field, the map that precedes it.
  std::optional<Affine> linear;
  std::vector<StageResult> stages;
  /// Of the transform, from voxels that its fit did not see. A field that has followed every voxel
  /// makes any two scans agree.
  std::optional<Evidence> held_out;
  /// After a network, if it can tell: above 1 for a pair that is unlike those it was trained on.
  std::optional<double> novelty;
  /// Only if it was asked for: see expected_error_mm().
  std::optional<Image> error_mm;
};

struct Pipeline {
  std::vector<Stage> stages;
  /// Unless there is a transform to start from.
  Alignment first_guess = Alignment::centre;
  IntensityScaling intensity{IntensityScaling::Kind::robust};

  Registration run(const Pair& pair, Device& device,
                   const std::optional<Transform>& initial = {}) const;
  /// Goes on from what another pipeline found.
  Registration resume(const Pair& pair, Device& device, Registration so_far) const;
};

/// What `dataset.align: affine` runs on a pair, or `template` on the template and a scan's
/// thumbnail.
Pipeline prealignment(const Preprocessing& preprocessing);

/// From fixed to moving points, as a network first sees a pair: with the moving image resized to
/// the fixed shape.
inline Transform starting_alignment(const PairPlacement& grids) {
  return Transform(resized(grids.moving, grids.fixed.extent).voxel_to_lps *
                   grids.fixed.lps_to_voxel());
}

/// A RunError if a field that was found for the pair is not finite, and a warning if it is zero.
void check_found_field(const Image& field, const Pair& pair);

/// Coarse levels may double it.
constexpr int kMostStageSteps = 1 << 29;

/// The keys of a stage, other than its losses.
void describe_stage(Keys& keys, DeformableStage& stage);

}  // namespace voxwarp
