// A search tree over the surface costs far less than a distance map over each label's box.
#include "data/metrics/surface_distance.h"

#include <cmath>
#include <cstdint>
#include <nanoflann.hpp>

#include "data/statistics.h"

namespace voxwarp {
namespace {

// The interface that nanoflann asks of a point cloud.
struct Cloud {
  const Surface& points;

  std::size_t kdtree_get_point_count() const { return points.size(); }
  float kdtree_get_pt(std::size_t point, std::size_t axis) const { return points[point][axis]; }
  template <class Box>
  bool kdtree_get_bbox(Box&) const {
    return false;
  }
};

using Tree =
    nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<float, Cloud>, Cloud, 3>;

}  // namespace

double directed_hd95_mm(const Surface& from, const Surface& to) {
  constexpr std::size_t kPointsPerLeaf = 24;
  const Cloud cloud{to};
  const Tree tree(3, cloud, nanoflann::KDTreeSingleIndexAdaptorParams(kPointsPerLeaf));
  std::vector<float> squares(from.size());
  for (std::size_t n = 0; n < from.size(); ++n) {
    std::uint32_t nearest = 0;
    tree.knnSearch(from[n].data(), 1, &nearest, &squares[n]);
  }
  const auto [below, above, weight] = bracket_percentile(squares, 95);
  return std::lerp(std::sqrt(double{below}), std::sqrt(double{above}), weight);
}

}  // namespace voxwarp
