// Whether a mirror image of a scan would pass for another subject.
#pragma once

#include <optional>
#include <vector>

#include "voxwarp/image.h"

namespace voxwarp {

/// Where a label lies in a placed scan, in millimetres along the network's axes, and its size.
struct LabelMoments {
  LabelId id = 0;
  Vec3 centre_mm;
  double volume_mm3 = 0;
  /// Its root mean square radius over the cube root of its volume: least for a ball.
  double sprawl = 1;
};

/// Matches each label with the one at its mirror image along `axis`, which may be itself. Nothing
/// unless nearly all of their volume finds a match of like size, and the twins sprawl alike.
std::optional<std::vector<LabelId>> match_mirror_images(const std::vector<LabelMoments>& labels,
                                                        int axis);

/// How much further a scan's mirror image along `axis` is from the other scans than the scan itself
/// is, in summed squares: 1 for an anatomy that is symmetric, or is as often left as right. The
/// scans share a grid whose middle is theirs. With `swapped`, they are label maps, and those pairs
/// of ids change places in a mirror image.
double asymmetry_of(const std::vector<Image>& scans, int axis,
                    const std::optional<std::vector<LabelId>>& swapped);

/// Pearson's correlation of such a scan with its own mirror image.
double mirror_correlation(const Image& scan, int axis);

}  // namespace voxwarp
