// Each kind of stage, as a function from the transform so far to a better one. A new kind is a
// struct in Stage and a run_stage().
#pragma once

#include "engine/optimisation/missing_tissue.h"
#include "engine/optimisation/pipeline.h"
#include "engine/optimisation/pyramid.h"
#include "models/objective.h"

namespace voxwarp {

/// What the stages of one pair share.
class StageContext {
 public:
  StageContext(const Pair& given, const Pipeline& running, Device& on)
      : scans(given), pipeline(running), device(on) {}

  /// The first guess, until a stage has run.
  const Transform& so_far();
  /// The scans, scaled as the pipeline or the last network says.
  const WorkingPair& pair();
  void forget_pair() {
    pair_.reset();
    labelled_.reset();
    fixed_.reset();
    moving_.reset();
    reduced_fixed_.reset();
    reduced_moving_.reset();
    pyramid_.reset();
  }
  /// Leaves out of pair() what either scan lacks, as the transform so far shows it, if that is
  /// linear.
  void leave_out_missing_tissue(Missing extent);

  /// Gives pair() the labels that the last network predicts, unless they have no class in common.
  /// They are found on `fine`, which covers the network's grids, and then carried onto `grids`.
  bool take_predicted_labels(const PairPlacement& fine, const PairPlacement& grids);

  /// On linear_grids(). Stages that follow each other use the same one.
  const ImagePyramid& linear_pyramid(bool is_swapped, const Losses& losses, Sampling sampling);
  void free_linear_pyramid() { pyramid_.reset(); }

  const Pair& scans;
  const Pipeline& pipeline;
  Device& device;
  /// Whether the caller gave a transform to start from.
  bool has_start = false;
  /// Whether no stage needs a huge scan's own voxels.
  bool may_reduce = true;
  /// See WorkingScan.
  bool subtracts_images = false;
  /// One of a linear stage's `other_losses`, once it has won.
  std::optional<ImageLoss> chosen_loss;
  Registration found;

 private:
  std::optional<Pair> labelled_;
  std::optional<Scan> reduced_fixed_;
  std::optional<Scan> reduced_moving_;
  std::optional<WorkingScan> fixed_;
  std::optional<WorkingScan> moving_;
  std::optional<WorkingPair> pair_;
  std::optional<ImagePyramid> pyramid_;
  std::array<bool, 4> pyramid_kind_{};
};

StageResult run_stage(const PoseSearch& stage, StageContext& context);
StageResult run_stage(const AffineStage& stage, StageContext& context);
StageResult run_stage(DeformableStage stage, StageContext& context);
StageResult run_stage(const NetworkStage& stage, StageContext& context);

}  // namespace voxwarp
