#pragma once

#include <memory>

#include "core/convolver.h"

namespace voxwarp::cpu {

/// Convolution of any shape as matrix products over the windows of a few output voxels at a time.
std::unique_ptr<Convolver> make_direct_convolver();

}  // namespace voxwarp::cpu
