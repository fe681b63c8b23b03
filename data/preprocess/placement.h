#pragma once

#include <optional>
#include <string>

#include "data/preprocess/preprocessing.h"
#include "data/scan.h"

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
  /// outline_of measures it only for Align::mass.
  Vec3 centre_of_mass_lps;
  /// Around the nonzero voxels, if there are any.
  std::optional<VoxelBox> label_box;
  std::optional<VoxelBox> mask_box;
};

/// Weighted by how far each scaled intensity of the first channel lies above the lowest.
Vec3 centre_of_mass_lps(const Image& image, const IntensityMap& intensity);

ScanOutline outline_of(const Scan& scan, const Preprocessing& preprocessing);

/// Whether part of the scan's label or mask lies outside `placement`.
bool cuts_off(const Placement& placement, const ScanOutline& scan);

/// `fixed_to_moving_lps` is a pre-alignment that the caller has found. It replaces `align`: the
/// moving placement is then the fixed one carried through it. Labels and points play no part.
/// Align::affine without one starts from the centres.
PairPlacement place_grids(const ScanOutline& moving, const ScanOutline& fixed,
                          const Preprocessing& preprocessing,
                          const std::optional<Affine>& fixed_to_moving_lps = {});

}  // namespace voxwarp
