#pragma once

#include <memory>

#include "core/convolver.h"
#include "core/device.h"

namespace voxwarp::cpu {

/// Convolution in float32 on a CPU device.
std::unique_ptr<Convolver> make_convolver(Device& device);

}  // namespace voxwarp::cpu
