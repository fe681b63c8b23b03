#pragma once

#include <memory>

#include "core/convolver.h"

namespace voxwarp::cpu {

/// Convolution of any shape, with each row of the result as a sum of banded matrix products.
std::unique_ptr<Convolver> make_direct_convolver();

}  // namespace voxwarp::cpu
