#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/preprocess/augmentation.h"
#include "data/preprocess/preprocessing.h"

namespace voxwarp {

/// The network's grid laid over one scan: its voxel_to_lps takes network voxels to that scan's
/// world. Reorienting, resizing, cropping and pre-alignment change only this map.
using Placement = Grid;

struct PairPlacement {
  Placement moving;
  Placement fixed;
};

/// A block of an image's voxels, by its outer corners in continuous voxel indices.
struct VoxelBox {
  Vec3 low;
  Vec3 high;
};

/// What placing needs to know of a scan, which spares it a pass over the voxels.
struct ScanOutline {
  std::string name;
  Grid grid;
  std::vector<IntensityMap> intensities;
  /// outline_of measures it only for Alignment::mass.
  Vec3 centre_of_mass_lps;
  /// Around the nonzero voxels, if there are any: in voxels of `grid`, or once the scan is aligned
  /// to
  /// a template, in that one's world.
  std::optional<VoxelBox> label_box;
  std::optional<VoxelBox> mask_box;
  /// For Prealignment::to_template: from the template's world to this scan's. Until it is known,
  /// the scan is centred.
  std::optional<Affine> from_template;

  Affine boxes_to_lps() const { return from_template.value_or(grid.voxel_to_lps); }
};

/// Weighted by how far each scaled intensity of the first channel lies above the lowest.
Vec3 centre_of_mass_lps(const Image& image, const IntensityMap& intensity);

ScanOutline outline_of(const Scan& scan, const Preprocessing& preprocessing);

/// Sets `from_template`, and finds the boxes anew.
void set_in_template(ScanOutline& outline, const Scan& scan, const Preprocessing& preprocessing,
                     const Affine& from_template);

/// The box around `box` after `map`.
VoxelBox carried(const VoxelBox& box, const Affine& map);

/// Whether part of the scan's label or mask lies outside `placement`.
bool cuts_off(const Placement& placement, const ScanOutline& scan);

/// `fixed_to_moving_lps` is a pre-alignment that the caller has found. It replaces `align`: the
/// moving placement is then the fixed one carried through it. Labels and points play no part.
/// Prealignment::pairwise without one starts from the centres.
PairPlacement place_grids(const ScanOutline& moving, const ScanOutline& fixed,
                          const Preprocessing& preprocessing,
                          const std::optional<Affine>& fixed_to_moving_lps = {});

struct ScanPlan;

/// A scan as the network sees it. Each volume has as its grid the placement, moved by the affine
/// part of any distortion.
struct PlacedScan {
  std::string name;
  Image image;
  /// See LabelKind. A scan of a labelled split may have none.
  std::optional<Image> label;
  /// 1 where included, 0 elsewhere.
  std::optional<Image> mask;
  /// What the network gets in place of `image`, if augmentation has changed its appearance.
  std::optional<Image> seen;
  /// In network voxels. If both scans of a pair have points, they match by position.
  std::vector<Vec3> points;
  /// If there is one, the volumes have no values yet: see data/preprocess/scan_plan.h.
  std::shared_ptr<const ScanPlan> plan;
  /// For each class, 0 if the scan's label has none of it, and otherwise 1. Empty if no scan of
  /// the split leaves one undrawn.
  std::vector<float> drawn;
  /// See data/preprocess/patch.h. The corner is a patch's own, in network voxels.
  std::shared_ptr<const PlacedScan> patch;
  Vec3 corner;

  const Placement& placement() const { return image.grid; }
};

struct PlacedPair {
  PlacedScan moving;
  PlacedScan fixed;

  PairPlacement placement() const { return {moving.placement(), fixed.placement()}; }
};

struct PlacingOptions {
  /// Which mask of a stack is placed.
  int label_index = 0;
  /// See place_grids.
  std::optional<Affine> fixed_to_moving_lps;
  /// For Prealignment::to_template: see ScanOutline::from_template.
  std::function<Affine(const Image& image, const std::vector<IntensityMap>& intensities)>
      find_in_template;
  /// Where the volumes are resampled; without one, on the calling thread's share of the CPU.
  Device* device = nullptr;
};

/// Resamples each volume of a scan once, through `distortion` and then `placement`.
PlacedScan place_scan(const Scan& scan, const std::vector<IntensityMap>& intensities,
                      const Placement& placement, const Preprocessing& preprocessing,
                      int label_index, const Distortion& distortion, Device* device = nullptr);

/// Preprocesses one pair. Labels are placed only if `preprocessing` has
/// classes; where it expects masks, a label map counts as the mask of its nonzero voxels.
PlacedPair place_pair(const Scan& moving, const Scan& fixed, const Preprocessing& preprocessing,
                      const PlacingOptions& options = {});

/// Warns if a scan's spacing, size or intensities are unlike those of the training images, and
/// returns how far it lies beyond their range: 0 within it, and over 1 with a warning.
double warn_if_unlike_training(const Scan& scan, const Preprocessing& preprocessing);

}  // namespace voxwarp
