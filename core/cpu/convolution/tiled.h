#pragma once

#include <memory>

#include "core/convolver.h"
#include "core/cpu/convolution/tile_transform.h"

namespace voxwarp::cpu {

/// Convolution with stride 1 and a cubic window, a tile at a time in a transform's domain, where
/// it becomes one small matrix product over the channels for each point. Winograd's transforms
/// need a window of 3, and Fourier's one below 16.
std::unique_ptr<Convolver> make_tiled_convolver(TileTransform transform);

}  // namespace voxwarp::cpu
