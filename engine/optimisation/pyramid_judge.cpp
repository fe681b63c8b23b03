#include "engine/optimisation/pyramid_judge.h"

#include <algorithm>

#include "data/transform/grid_transform.h"

namespace voxwarp {

PyramidJudge::PyramidJudge(const ImagePyramid& pyramid, int levels, double voxel_mm)
    : voxel_mm_(voxel_mm) {
  for (int halvings = 0; halvings < levels && halvings <= pyramid.halvings_for(1000); ++halvings)
    judges_.emplace_back(levels_.emplace_back(pyramid.level(halvings)).pair.fixed);
}

std::vector<double> PyramidJudge::significances(const std::vector<Transform>& transforms) const {
  std::vector<Judge::Pending> comparisons;
  for (const Transform& transform : transforms) {
    for (std::size_t n = 0; n < levels_.size(); ++n)
      comparisons.push_back(judges_[n].compare(levels_[n].pair.moving, field_on(n, transform)));
  }
  const std::vector<Agreement> agreements = Judge::collect(comparisons);
  std::vector<double> sums(transforms.size());
  for (std::size_t n = 0; n < agreements.size(); ++n)
    sums[n / levels_.size()] += agreements[n].significance();
  return sums;
}

Evidence PyramidJudge::evidence(const Transform& transform) const {
  Evidence best{0, 0};
  for (std::size_t n = 0; n < levels_.size(); ++n) {
    const std::optional<Evidence> own =
        judges_[n].evidence(levels_[n].pair.moving, field_on(n, transform), n > 0);
    if (!own) break;
    best.agreement = std::max(best.agreement, own->agreement);
    if (n == 0 || spacing_for(levels_[n].grids.fixed) < 2.5 * voxel_mm_)
      best.confirmed_share = std::max(best.confirmed_share, own->confirmed_share);
    if (best.confirmed_share > 0.99 && best.agreement > 0.1) break;
  }
  return best;
}

Tensor PyramidJudge::field_on(std::size_t level, const Transform& transform) const {
  const auto& [pair, grids] = levels_[level];
  return voxel_field(transform, grids.fixed, grids.moving, pair.fixed.image.device());
}

bool PyramidJudge::are_apart(const Transform& a, const Transform& b, double voxels) const {
  const Grid& grid = levels_.back().grids.fixed;
  return distance_mm(a, b, grid) > voxels * spacing_for(grid);
}

}  // namespace voxwarp
