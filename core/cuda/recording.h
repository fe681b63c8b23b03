#pragma once

#include <functional>
#include <vector>

#include "core/cuda/runtime.h"
#include "core/memory_pool.h"

namespace voxwarp::gpu {

/// A stream's work as CUDA graphs, with the host's actions in between. NCCL's calls are such
/// actions, since graphs that hold them can deadlock when one process has several cards.
class Recording {
 public:
  /// It begins to capture.
  Recording(cudaStream_t stream, MemoryPool& pool);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  void add(std::function<void()> action);
  /// From now on, the pool keeps the memory that the work uses.
  void finish();
  void replay() const;

 private:
  void begin_graph();
  void end_graph();

  cudaStream_t stream_;
  MemoryPool& pool_;
  bool is_capturing_ = false;
  bool is_finished_ = false;
  std::vector<std::function<void()>> parts_;
  std::vector<std::byte*> held_;
};

}  // namespace voxwarp::gpu
