#pragma once

#include "engine/optimisation/agreement.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {

/// Judges whole transforms on the finest levels of a pair together, as any one may be mostly noise.
class PyramidJudge {
 public:
  /// `voxel_mm` is the scans' own spacing.
  PyramidJudge(const ImagePyramid& pyramid, int levels, double voxel_mm);

  /// Of each, the sum over the levels: see Agreement.
  std::vector<double> significances(const std::vector<Transform>& transforms) const;
  /// The best of the levels. Only the finest can confirm, and those that would notice an error of
  /// three of the scans' voxels.
  Evidence evidence(const Transform& transform) const;
  /// Whether they differ by more than so many voxels of its coarsest level.
  bool are_apart(const Transform& a, const Transform& b, double voxels) const;

 private:
  Tensor field_on(std::size_t level, const Transform& transform) const;

  std::vector<Level> levels_;
  std::vector<Judge> judges_;
  double voxel_mm_;
};

}  // namespace voxwarp
