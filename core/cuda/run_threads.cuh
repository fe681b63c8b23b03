// The only device code that the CPU does not run as well.
#pragma once

#include "core/cuda/launch_target.h"
#include "core/gpu/launcher.h"

namespace voxwarp::gpu {

/// A kernel that only streams is held to 64 registers, so that enough loads are in flight. For any
/// other, asking for one block on each multiprocessor keeps ptxas from spilling to fit more.
template <class Body>
constexpr int fewest_blocks() {
  if constexpr (requires { Body::kIsBoundByMemory; }) {
    if (Body::kIsBoundByMemory) return 4;
  }
  return 1;
}

// As a grid constant, a functor that indexes its own arrays is not copied for each thread.
template <class Body>
__global__ void __launch_bounds__(kBlockThreads, fewest_blocks<Body>())
    each_thread(const Index count, const __grid_constant__ Body body) {
  const Index thread = Index{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (thread < count) body(thread);
}

/// See core/gpu/block.h.
struct CudaBlock {
  template <class T>
  struct Local {
    T value;
    VOXWARP_HD T& operator[](int) { return value; }
  };

  __device__ int index() const { return static_cast<int>(blockIdx.x); }

  template <class T>
  __device__ Local<T> local() const {
    return {};
  }

  template <class Work>
  __device__ void phase(const Work& work) const {
    work(static_cast<int>(threadIdx.x));
    __syncthreads();
  }

  template <class T, class Merge>
  __device__ void shuffle_down(Local<T>& own, int delta, const Merge& merge) const {
    unsigned words[sizeof(T) / sizeof(unsigned)];
    static_assert(sizeof words == sizeof(T));
    memcpy(words, &own.value, sizeof words);
    for (unsigned& word : words) word = __shfl_down_sync(0xffffffffU, word, delta);
    T other;
    memcpy(&other, words, sizeof words);
    merge(own.value, other);
  }
};

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, 1) each_block(const __grid_constant__ Body body) {
  __shared__ typename Body::Shared shared;
  CudaBlock block;
  body(block, shared);
}

// A grid has up to 2^31 - 1 blocks, which is 5e11 threads: more than a card has bytes.
template <class... Arguments>
void launch_grid(Device& device, void (*kernel)(Arguments...), Index blocks,
                 const Arguments&... arguments) {
  static_assert((sizeof arguments + ...) <= 4096, "a kernel's arguments are limited to 4 KiB");
  void* addresses[] = {const_cast<Arguments*>(&arguments)...};
  check_launch(cudaLaunchKernel(reinterpret_cast<const void*>(kernel),
                                dim3(static_cast<unsigned>(blocks)), dim3(kBlockThreads), addresses,
                                0, stream_of(device)));
}

template <class Body>
void run_threads(Device& device, Index count, const Body& body) {
  launch_grid(device, &each_thread<Body>, divided_up(count, Index{kBlockThreads}), count, body);
}

template <class Body>
void run_blocks(Device& device, Index blocks, const Body& body) {
  launch_grid(device, &each_block<Body>, blocks, body);
}

}  // namespace voxwarp::gpu
