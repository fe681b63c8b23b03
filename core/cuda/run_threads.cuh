// The only device code that is not a functor.
#pragma once

#include "core/cuda/launcher.h"

namespace voxwarp::gpu {

constexpr int kThreadsPerBlock = 256;

// As a grid constant, a functor that indexes its own arrays is not copied for each thread. Asking
// for one block per multiprocessor keeps ptxas from spilling registers to fit more.
template <class Body>
__global__ void __launch_bounds__(kThreadsPerBlock, 1)
    each_thread(const Index count, const __grid_constant__ Body body) {
  const Index thread = Index{blockIdx.x} * kThreadsPerBlock + threadIdx.x;
  if (thread < count) body(thread);
}

// A grid has up to 2^31 - 1 blocks, which is 5e11 threads: more than a card has bytes.
template <class Body>
cudaError_t run_threads(cudaStream_t stream, Index count, const Body& body) {
  static_assert(sizeof(Body) + sizeof count <= 4096, "a kernel's arguments are limited to 4 KiB");
  const auto blocks = static_cast<unsigned>((count + kThreadsPerBlock - 1) / kThreadsPerBlock);
  void* arguments[] = {&count, const_cast<Body*>(&body)};
  const void* function = reinterpret_cast<const void*>(&each_thread<Body>);
  return cudaLaunchKernel(function, dim3(blocks), dim3(kThreadsPerBlock), arguments, 0, stream);
}

}  // namespace voxwarp::gpu
