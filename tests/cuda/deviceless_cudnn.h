#pragma once

#include "core/cuda/cudnn.h"

namespace voxwarp::test {

/// The installed cuDNN, told to plan for a card of this compute capability where it would ask a
/// handle, so that it needs no driver. Executing a plan does nothing. Null before cuDNN 9.11.
const gpu::Cudnn* deviceless_cudnn(int capability);

}  // namespace voxwarp::test
