// The shipped program's cuDNN and NCCL. Their usual places are where the build found them.
#include "core/cuda/cudnn.h"
#include "core/cuda/nccl.h"

namespace voxwarp::gpu {

const Cudnn& cudnn() {
  static const Cudnn api = load_cudnn(VOXWARP_CUDNN);
  return api;
}

const Nccl& nccl() {
  static const Nccl api = load_nccl(VOXWARP_NCCL);
  return api;
}

}  // namespace voxwarp::gpu
