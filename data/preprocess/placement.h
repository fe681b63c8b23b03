#pragma once

#include <optional>

#include "data/preprocess/preprocessing.h"
#include "data/scan.h"

namespace voxwarp::data {

/// The network's grid laid over one scan: its voxel_to_lps takes network voxels to that scan's
/// world. Reorienting, resizing, cropping and pre-alignment change only this map.
using Placement = Grid;

struct PairPlacement {
  Placement moving;
  Placement fixed;
};

/// `fixed_to_moving_lps` is a pre-alignment that the caller has found. It replaces `align`: the
/// moving placement is then the fixed one carried through it. Labels and points play no part.
PairPlacement place_grids(const Scan& moving, const Scan& fixed, const Preprocessing& preprocessing,
                          const std::optional<Affine>& fixed_to_moving_lps = {});

}  // namespace voxwarp::data
