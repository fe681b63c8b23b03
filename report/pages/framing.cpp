#include "report/pages/framing.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "data/statistics.h"
#include "report/pictures/picture.h"

namespace voxwarp {
namespace {

constexpr Orientation kLeftBackFeet{.reversed = {false, false, true}};
constexpr int kCoarseSide = 64;

/// How many of a mask's voxels each slice along an axis has.
class Profile {
 public:
  Profile(const Image& mask, int axis) : areas_(mask.extent()[axis]) {
    for (Index voxel = 0; voxel < mask.extent().voxels(); ++voxel)
      areas_[voxel / mask.extent().stride(axis) % areas_.size()] += mask.values[voxel] != 0 ? 1 : 0;
  }

  bool is_empty() const { return std::ranges::max(areas_) == 0; }
  /// Of the axis: the middle of the slice that has this share of the voxels before it.
  double share_with(double before) const {
    std::vector<int> sums(areas_.size());
    std::partial_sum(areas_.begin(), areas_.end(), sums.begin());
    return share_of(std::ranges::upper_bound(sums, before * (sums.back() - 1)) - sums.begin());
  }
  double share_of_fullest() const {
    return share_of(std::ranges::max_element(areas_) - areas_.begin());
  }
  double step() const { return 1 / static_cast<double>(areas_.size()); }

 private:
  double share_of(std::ptrdiff_t slice) const {
    return (static_cast<double>(slice) + 0.5) * step();
  }

  std::vector<int> areas_;
};

}  // namespace

Image shown_label(const Image& label, const Transform& transform, const Grid& grid) {
  const Image placed = resample(label, transform, grid, {Interpolation::nearest});
  Image map = Image::filled(grid);
  map.large_ids = placed.large_ids;
  auto masks = placed.values.begin();
  for (float& id : map.values) {
    const auto highest = std::max_element(masks, masks + placed.channels);
    id = std::round(*highest);
    if (placed.channels > 1 && id > 0) id = static_cast<float>(highest - masks + 1);
    masks += placed.channels;
  }
  return map;
}

float value_near(const Image& image, const Vec3& lps) {
  const Vec3 voxel = image.grid.lps_to_voxel()(lps);
  const auto along = [&](int axis) {
    return static_cast<int>(std::clamp(voxel[axis] + 0.5, 0.0, image.extent()[axis] - 1.0));
  };
  return image.at(along(0), along(1), along(2));
}

Frame::Frame(const Image& image, const Image* label, const Points& points)
    : grid_(reoriented(nearest_orthogonal(image.grid), kLeftBackFeet)) {
  const ValueRange range = display_range(image);
  least_tissue_ = looks_like_ct(range.low) ? -930 : std::lerp(range.low, range.high, 0.04F);
  const auto tissue = [&] {
    Image mask = resample(image, {}, coarsened(grid_, kCoarseSide), {.fill = range.low}).channel(0);
    for (float& value : mask.values) value = is_tissue(value) ? 1 : 0;
    return mask;
  };

  Image shown = tissue();
  if (label != nullptr) {
    const Image labelled = shown_label(*label, {}, shown.grid);
    for (std::size_t n = 0; n < shown.values.size(); ++n)
      shown.values[n] += std::abs(labelled.values[n]);
  }
  for (int axis = 0; axis < 3; ++axis) {
    const Profile profile(shown, axis);
    if (profile.is_empty()) break;
    const double margin = 0.03 + profile.step();
    const auto voxel_at = [&](double share) {
      return static_cast<int>(std::lround(std::clamp(share, 0.0, 1.0) * grid_.extent[axis]));
    };
    const int first = voxel_at(profile.share_with(0) - margin);
    grid_.extent[axis] = voxel_at(profile.share_with(1) + margin) - first;
    grid_.voxel_to_lps.offset =
        grid_.voxel_to_lps.offset + first * grid_.voxel_to_lps.linear.columns[axis];
  }

  const Image inside = tissue();
  const Image labelled = label != nullptr ? shown_label(*label, {}, inside.grid) : Image{};
  double widest = 0;
  for (int axis = 0; axis < 3; ++axis) {
    if (const Profile body(inside, axis); !body.is_empty()) focus_[axis] = body.share_with(0.5);
    if (!points.empty())
      focus_[axis] = std::clamp(
          median_of(points, [&](const Vec3& point) { return share_at(point)[axis]; }), 0.0, 1.0);
    if (label == nullptr) continue;
    const Profile own(labelled, axis);
    if (own.is_empty()) continue;
    focus_[axis] = own.share_of_fullest();
    const double reach =
        std::max(own.share_with(1) - focus_[axis], focus_[axis] - own.share_with(0));
    widest = std::max(widest, (2 * reach + own.step()) * size_mm()[axis]);
    share_of_interest_ = widest / std::max({size_mm().x, size_mm().y, size_mm().z});
  }
}

Vec3 Frame::size_mm() const {
  return Matrix3::diagonal(grid_.spacing_mm()) * Vec3::of(grid_.extent);
}

Vec3 Frame::share_at(const Vec3& lps) const {
  return resized(grid_, Extent::cube(1)).lps_to_voxel()(lps) + Vec3::all(0.5);
}

std::vector<ViewAxes> Frame::views() const {
  std::vector<ViewAxes> all;
  for (const ViewAxes& axes : kViews) {
    if (grid_.extent[axes[2]] == 1) return {axes};
    all.push_back(axes);
  }
  return all;
}

Grid Frame::block(const ViewAxes& axes) const {
  Grid block = grid_;
  for (int n = 0; n < 3; ++n) {
    block.extent[n] = grid_.extent[axes[n]];
    block.voxel_to_lps.linear.columns[n] = grid_.voxel_to_lps.linear.columns[axes[n]];
  }
  return block;
}

Grid Frame::slice(const ViewAxes& axes) const {
  Grid slice = block(axes);
  const int depth = std::exchange(slice.extent.k, 1);
  const int k = std::min(static_cast<int>(focus_[axes[2]] * depth), depth - 1);
  slice.voxel_to_lps = slice.voxel_to_lps * Affine::translation(Vec3::of(0, 0, k));
  return slice;
}

}  // namespace voxwarp
