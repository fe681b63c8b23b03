// Takes the place of core/cuda/run_threads.cuh: it queues the same functors on a simulated stream.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "core/cuda/launcher.h"
#include "tests/cuda_double/queue_kernel.h"

namespace voxwarp::gpu {

template <class Body>
cudaError_t run_threads(cudaStream_t stream, Index count, const Body& body) {
  Body cleaned = body;
  // Stale bytes in the padding could look like pointers.
#if __has_builtin(__builtin_clear_padding)
  // In an object that holds arrays of structs, GCC 12 clears the wrong bytes. The only such kernels
  // have a VoxelChain or a LinearChange, and no padding.
  if constexpr (
      requires { cleaned.kernel.chain; } || requires { cleaned.kernel.of.chain; }) {
    __builtin_clear_padding(&cleaned.site_of);
  } else if constexpr (!requires { cleaned.kernel.of.before; }) {
    __builtin_clear_padding(&cleaned);
  }
#endif
  const auto runner = [](const std::byte* functor, Index threads) {
    std::array<std::byte, sizeof(Body)> bytes{};
    std::memcpy(bytes.data(), functor, bytes.size());
    const auto redirected = std::bit_cast<Body>(bytes);
    for (Index thread = threads; thread-- > 0;) redirected(thread);
  };
  return simulated::queue_kernel(stream, count, std::as_bytes(std::span(&cleaned, 1)), runner);
}

}  // namespace voxwarp::gpu
