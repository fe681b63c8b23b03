// Errors and owning handles for the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string_view>

#include "core/error.h"

namespace voxwarp::gpu {

class CudaError : public RunError {
 public:
  CudaError(cudaError_t code, std::string_view call);
  cudaError_t code() const { return code_; }

 private:
  cudaError_t code_;
};

void check(cudaError_t code, std::string_view call);

/// For the answer of cudaStreamQuery or cudaEventQuery.
bool is_complete(cudaError_t answer);

// A release that fails has nobody to tell: the error is sticky, and was reported before.
template <auto release>
struct Releaser {
  template <class T>
  void operator()(T* handle) const {
    release(handle);
  }
};

using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;
using PinnedMemory = std::unique_ptr<std::byte, Releaser<cudaFreeHost>>;

// Each belongs to the current device.

/// It is not ordered with the default stream, which nothing here uses.
Stream make_stream();
Event make_event();
PinnedMemory make_pinned_memory(std::size_t bytes);

}  // namespace voxwarp::gpu
