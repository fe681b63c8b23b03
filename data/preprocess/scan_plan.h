// Placing a scan in two halves: the host decides all, and a device does the work on the voxels.
#pragma once

#include <map>
#include <memory>

#include "core/tensor.h"
#include "data/preprocess/placement.h"

namespace voxwarp {

struct ScanPlan {
  std::shared_ptr<const Scan> scan;
  std::vector<IntensityMap> intensities;
  Placement placement;
  Distortion distortion;
  std::optional<LabelKind> label_kind;
  std::vector<LabelId> label_ids;
  /// Which mask of a stack.
  int label_index = 0;
  /// For a patch: the voxels to fill, on a grid whose world is the network's voxels.
  std::optional<Grid> window;
};

/// The grids of the volumes that the plan will fill, and the points.
PlacedScan without_values(ScanPlan plan);

/// The same for a scan that outlives the result.
PlacedScan plan_scan(const Scan& scan, const std::vector<IntensityMap>& intensities,
                     const Placement& placement, const Preprocessing& preprocessing,
                     int label_index, const Distortion& distortion);

/// Keeps raw scans on a GPU, in up to an eighth of its memory, for as long as the host keeps them.
/// If the card runs short, it gives them all up for good.
class ResidentScans {
 public:
  explicit ResidentScans(Device& device);
  ResidentScans(const ResidentScans&) = delete;
  ResidentScans& operator=(const ResidentScans&) = delete;

  /// The values of `volume`, a part of `scan`; no tensor if there is no room.
  Tensor find(const std::shared_ptr<const Scan>& scan, const Image& volume);

 private:
  struct Entry {
    std::weak_ptr<const Scan> scan;
    Tensor values;
  };
  Device& device_;
  std::size_t capacity_bytes_;
  std::map<const Image*, Entry> entries_;
  std::shared_ptr<void> loan_;
};

/// Where each volume of the outline goes, in the device's memory; null for one that is not wanted.
struct PlacedAddresses {
  float* image;
  float* label;
  float* mask;
  float* seen;
};

/// It does not wait. For `device`, see device_or_host.
void carry_out(const ScanPlan& plan, const PlacedAddresses& into, Device* device,
               ResidentScans* resident = nullptr);

/// Gives an outline its values, on the host.
PlacedScan with_values(PlacedScan outline, Device* device = nullptr);

}  // namespace voxwarp
