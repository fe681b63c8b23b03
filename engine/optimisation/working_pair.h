// What the stages know of a pair before they choose any grid.
#pragma once

#include "data/preprocess/preprocessing.h"
#include "voxwarp/registration.h"

namespace voxwarp {

/// Air is -1000 Hounsfield units, and its noise does not reach this.
constexpr float kBelowAir = -1200;

class WorkingScan {
 public:
  /// `scan` must outlive it. Two masks that hold different tissues give their scans different
  /// scales, so a loss that subtracts one scan from the other needs `scales_beyond_mask`.
  WorkingScan(const Scan& scan, const IntensityScaling& intensity, bool scales_beyond_mask = false);

  const Scan& scan() const { return scan_; }
  const Grid& grid() const { return scan_.image.grid; }
  /// On the image's grid, 1 where its values count: in its mask, and not in a CT's padding. Absent
  /// if they all do.
  const std::optional<Image>& known() const { return known_; }

  /// Makes the voxels unknown where `missing` is 1, in place of any that an earlier call did.
  void set_missing(const std::optional<Image>& missing);
  bool has_missing() const { return has_missing_; }
  const std::vector<IntensityMap>& intensities() const { return intensities_; }
  double known_mm3() const { return known_share_ * volume_mm3(grid()); }

 private:
  void set_known(std::optional<Image> known);

  const Scan& scan_;
  bool has_missing_ = false;
  std::optional<Image> known_;
  double known_share_ = 1;
  std::vector<IntensityMap> intensities_;
};

struct WorkingPair {
  const WorkingScan& fixed;
  const WorkingScan& moving;
  IntensityScaling intensity;

  WorkingPair swapped() const { return {moving, fixed, intensity}; }
  /// If both scans are slices or thin slabs: the normal of the fixed one, along which nothing
  /// moves.
  std::optional<Vec3> plane_normal() const;
  /// Whether a linear stage should turn the pair round. The smaller scan is the better fixed one:
  /// it gets the finer grid, and no stretching of it wins more overlap.
  bool prefers_swapping() const {
    return !plane_normal() && 2 * volume_mm3(moving.grid()) < volume_mm3(fixed.grid());
  }
};

/// See align().
Affine first_guess(const WorkingPair& pair, Alignment alignment);

}  // namespace voxwarp
