#pragma once

#include <memory>

#include "core/convolver.h"

namespace voxwarp::gpu {

class GpuDevice;

/// Convolutions by cuDNN, on the stream of `device`, which must be current.
std::unique_ptr<Convolver> make_convolver(GpuDevice& device);

}  // namespace voxwarp::gpu
