#pragma once

#include <memory>

#include "core/convolver.h"

namespace voxwarp::cpu {

/// Convolution with a 3x3x3 window and stride 1 by Winograd's minimal filtering, with lines of
/// `side` points. With 4 a voxel takes 8 products in place of 27; with 6 it takes 3.4, but the
/// filters expand eightfold.
std::unique_ptr<Convolver> make_winograd_convolver(int side);

}  // namespace voxwarp::cpu
