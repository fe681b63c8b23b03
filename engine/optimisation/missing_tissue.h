// What one scan of a pair lacks: a stripped skull, an emptied hemisphere, or what a bright object
// hides. Its edge is no anatomy, and would be matched to whatever edge the other scan has nearby.
#pragma once

#include <optional>

#include "engine/optimisation/working_pair.h"

namespace voxwarp {

/// How much to leave out of a scan that lacks some tissue. While its pose may be wrong, so may be
/// the side on which it seems to.
enum class Missing { where_seen, whole_outline };

/// On the grid of `scan`, 1 where it is blank, or next to that, and `other` has a thick layer of
/// tissue. Blank is its lowest value exactly, or far brighter than its scale. Nothing if there is
/// no such place. `to_other` leads from its points to those of `other`.
std::optional<Image> missing_tissue(const WorkingScan& scan, const WorkingScan& other,
                                    const Affine& to_other, Missing extent);

}  // namespace voxwarp
