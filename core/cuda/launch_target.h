// What a launcher needs of gpu_device.h, whose own includes are not meant for nvcc.
#pragma once

#include <cuda_runtime_api.h>

namespace voxwarp {
class Device;
}

namespace voxwarp::gpu {

cudaStream_t stream_of(Device& device);
void check_launch(cudaError_t code);

}  // namespace voxwarp::gpu
