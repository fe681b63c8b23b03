// Which part of a scan a picture shows, and which way up.
#pragma once

#include <string_view>

#include "data/volume.h"
#include "voxwarp/transform.h"

namespace voxwarp {

/// The axes of a frame that run to the right of a picture, down it, and through it.
using ViewAxes = std::array<int, 3>;

/// Axial, coronal and sagittal, as radiologists view them.
constexpr std::array<ViewAxes, 3> kViews{{{0, 1, 2}, {0, 2, 1}, {1, 2, 0}}};

/// `label` through `transform` on `grid`, as a label map: a stack gives the position of its highest
/// mask from 1, where that reaches a half.
Image shown_label(const Image& label, const Transform& transform, const Grid& grid);

/// Of the voxel that is nearest to that place.
float value_near(const Image& image, const Vec3& lps);

class Frame {
 public:
  /// It looks for the label, or else for the points, or else for the tissue.
  Frame(const Image& image, const Image* label, const Points& points);

  /// The scan's voxels around its tissue, along axes to the patient's left, back and feet.
  const Grid& grid() const { return grid_; }
  Vec3 size_mm() const;
  /// From 0 to 1 along each of its axes.
  Vec3 share_at(const Vec3& lps) const;
  /// Where the first slices cross, as such shares.
  Vec3 focus() const { return focus_; }
  /// The most that the label takes up of any axis.
  double share_of_interest() const { return share_of_interest_; }
  bool is_tissue(float value) const { return value > least_tissue_; }

  /// All three, or for a slice the one that faces it.
  std::vector<ViewAxes> views() const;
  /// With its axes in that order.
  Grid block(const ViewAxes& axes) const;
  /// The slice of that through the focus.
  Grid slice(const ViewAxes& axes) const;

 private:
  Grid grid_;
  float least_tissue_;
  Vec3 focus_ = Vec3::all(0.5);
  double share_of_interest_ = 1;
};

}  // namespace voxwarp
