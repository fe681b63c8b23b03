// The labels that a network sees in a scan, at the finest resolution that it has learnt.
#pragma once

#include "data/preprocess/scan_plan.h"
#include "models/segmenter.h"

namespace voxwarp {

/// Class indices, on the plan's placement with each voxel split as the DetailNet's zoom says.
/// `context` is the segmenter's, for that scan. The DetailNet runs in slabs, and only around what
/// the coarser network has found, so its memory does not grow with the scan.
Image detailed_classes(const Segmenter& segmenter, const Tensor& context, const ScanPlan& plan,
                       DType activations);

}  // namespace voxwarp
