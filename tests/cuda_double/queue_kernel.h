#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <span>

#include "core/shape.h"

namespace voxwarp::simulated {

using ThreadRunner = void (*)(const std::byte* functor, Index count);

/// Queues `runner` with a copy of `functor` whose device pointers can be used.
cudaError_t queue_kernel(cudaStream_t stream, Index count, std::span<const std::byte> functor,
                         ThreadRunner runner);

}  // namespace voxwarp::simulated
