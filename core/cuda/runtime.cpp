#include "core/cuda/runtime.h"

#include <nvtx3/nvToolsExt.h>

#include "core/cuda/gpu.h"

namespace voxwarp::gpu {

CudaError::CudaError(cudaError_t code, std::string_view call)
    : RunError("CUDA error {} in {}: {}", static_cast<int>(code), call, cudaGetErrorString(code)),
      code_(code) {}

void check(cudaError_t code, std::string_view call) {
  if (code != cudaSuccess) throw CudaError(code, call);
}

bool is_complete(cudaError_t answer) {
  if (answer == cudaErrorNotReady) return false;
  check(answer, "work that was queued earlier");
  return true;
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  return Event(event);
}

PinnedMemory make_pinned_memory(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocDefault), "cudaHostAlloc");
  return PinnedMemory(static_cast<std::byte*>(memory));
}

void TraceRange::begin(const char* name) { nvtxRangePushA(name); }
void TraceRange::end() { nvtxRangePop(); }

}  // namespace voxwarp::gpu
