// Each kind of stage, as a function from the transform so far to a better one. A new kind is a
// struct in Stage and a run_stage().
#pragma once

#include <optional>

#include "engine/optimisation/optimise.h"

namespace voxwarp {

/// What the stages of one pair share.
class Workbench {
 public:
  Workbench(const WorkingPair& scans, const WorkingSpace& space, Device& on)
      : pair(scans), grids(space.grids), device(on), sampling_(space.sampling) {}

  /// On linear_grids(). Stages that follow each other use the same one.
  const ImagePyramid& linear_pyramid(bool is_swapped, const Losses& losses);
  void free_linear_pyramid() { pyramid_.reset(); }
  /// Whether a linear stage should turn the pair round. The smaller scan is the better fixed one:
  /// it gets the finer grid, and no stretching of it wins more overlap.
  bool prefers_swapping() const {
    return !pair.plane_normal() &&
           2 * volume_mm3(pair.moving.grid()) < volume_mm3(pair.fixed.grid());
  }

  const WorkingPair pair;
  /// In place of a deformable stage's own choice.
  const std::optional<PairPlacement> grids;
  Device& device;

 private:
  Sampling sampling_;
  std::optional<ImagePyramid> pyramid_;
  std::array<bool, 3> pyramid_kind_{};
};

Transform run_stage(const PoseSearch& stage, const Transform& start, Workbench& bench);
Transform run_stage(const AffineStage& stage, const Transform& start, Workbench& bench);
Transform run_stage(const DeformableStage& stage, const Transform& start, Workbench& bench);

}  // namespace voxwarp
