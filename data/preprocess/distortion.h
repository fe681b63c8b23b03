#pragma once

#include <span>
#include <vector>

#include "voxwarp/geometry.h"

namespace voxwarp {

/// Displacements in network voxels on a few control points, which are stretched over the network's
/// grid with half-voxel centres and interpolated linearly.
struct CoarseField {
  Extent extent;
  std::vector<Vec3> displacements;

  /// At a point of a network grid of `shape`.
  Vec3 at(const Vec3& point, Extent shape) const;
};

/// What augmentation does to one scan: network voxel p shows what lay at affine(p + u(p)), where u
/// is the sum of the fields. The default changes nothing.
struct Distortion {
  Affine affine;
  std::vector<CoarseField> fields;
  /// The power to which intensities are raised, as fractions of their range.
  double gamma = 1;

  /// The network voxel that shows what lay at `point`.
  Vec3 carry(const Vec3& point, Extent shape) const;
};

/// For each row of a network grid, the voxel coordinates in a volume that its voxels show.
class RowCoordinates {
 public:
  /// `distortion` must outlive this.
  RowCoordinates(Extent shape, const Distortion& distortion, const Affine& network_to_voxel);

  /// A quick test that no voxel of a row lies in a volume of this extent. It may fail to tell.
  bool surely_misses(Extent volume, int j, int k) const;
  void move_to(int j, int k);
  std::span<const float> along(int axis) const { return coordinates_[axis]; }

 private:
  void add_field(const CoarseField& field, int j, int k);

  Extent shape_;
  const std::vector<CoarseField>& fields_;
  Affine to_voxel_;
  std::array<std::vector<float>, 3> coordinates_;
};

}  // namespace voxwarp
