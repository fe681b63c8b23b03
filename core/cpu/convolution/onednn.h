#pragma once

#include <memory>

#include "core/convolver.h"

namespace voxwarp::cpu {

/// Direct convolution by oneDNN, for any shape.
std::unique_ptr<Convolver> make_onednn_convolver();

}  // namespace voxwarp::cpu
