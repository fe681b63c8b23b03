// Part of a scan at a finer resolution than the network's grid, for a network that labels detail.
#pragma once

#include "core/random.h"
#include "data/preprocess/scan_plan.h"

namespace voxwarp {

/// A block of the network's grid, each of whose voxels is split into `zoom` finer ones.
struct PatchShape {
  Extent block;
  Extent zoom;

  Extent extent() const { return {block.i * zoom.i, block.j * zoom.j, block.k * zoom.k}; }
};

/// What `whole` shows in the block whose first voxel is `corner`.
PlacedScan plan_patch(ScanPlan whole, const PatchShape& shape, const Vec3& corner);

/// The same at a random place, which is mostly around a labelled voxel.
PlacedScan plan_random_patch(const ScanPlan& whole, const PatchShape& shape, RandomStream& random);

}  // namespace voxwarp
