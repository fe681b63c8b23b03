// `dataset.align: template`: each scan is aligned once, by an affine map, to the mean of the
// training scans. That costs one search for each scan rather than one for each pair, and puts the
// same anatomy in the same part of the network's grid every time.
//
// A template is a coarse image: the mean of each channel, and then 1 where most of the scans reach.
// The middle of their labels, or else of their mass, is the origin of its world.
#pragma once

#include "data/dataset/summary.h"

namespace voxwarp {

/// From the template's world to the scan's. `intensities` are the scan's, as the network gets them.
Affine align_to_template(const Image& scan, const std::vector<IntensityMap>& intensities,
                         const Preprocessing& preprocessing, Device& device);

/// Gives every scan of a summary without problems its map, on the CPU. Unless the summary's
/// preprocessing has a template, one is first made from its first split. Any other `align` needs
/// nothing done.
void align_scans_to_template(DatasetSummary& summary, int threads);

}  // namespace voxwarp
