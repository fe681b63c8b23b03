#include "core/cuda/recording.h"

#include <utility>

namespace voxwarp::gpu {
namespace {

using Graph = std::unique_ptr<CUgraph_st, Releaser<cudaGraphDestroy>>;

}  // namespace

Recording::Recording(cudaStream_t stream, MemoryPool& pool) : stream_(stream), pool_(pool) {
  begin_graph();
  pool_.begin_recording();
}

Recording::~Recording() {
  if (cudaGraph_t unfinished = nullptr;
      is_capturing_ && cudaStreamEndCapture(stream_, &unfinished) == cudaSuccess)
    cudaGraphDestroy(unfinished);
  if (!is_finished_) held_ = pool_.end_recording();
  for (std::byte* block : held_) pool_.free(block);
}

void Recording::add(std::function<void()> action) {
  end_graph();
  parts_.push_back(std::move(action));
  begin_graph();
}

void Recording::finish() {
  end_graph();
  held_ = pool_.end_recording();
  is_finished_ = true;
}

void Recording::replay() const {
  for (const std::function<void()>& part : parts_) part();
}

// The relaxed mode lets the pool grow, and forbids nothing to the other replicas' threads.
void Recording::begin_graph() {
  check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
  is_capturing_ = true;
}

void Recording::end_graph() {
  is_capturing_ = false;
  cudaGraph_t captured = nullptr;
  check(cudaStreamEndCapture(stream_, &captured), "cudaStreamEndCapture");
  const Graph graph(captured);
  cudaGraphExec_t made = nullptr;
  check(cudaGraphInstantiateWithFlags(&made, graph.get(), 0), "cudaGraphInstantiateWithFlags");
  const std::shared_ptr<CUgraphExec_st> executable(made, Releaser<cudaGraphExecDestroy>{});
  parts_.emplace_back([executable, stream = stream_] {
    check(cudaGraphLaunch(executable.get(), stream), "cudaGraphLaunch");
  });
}

}  // namespace voxwarp::gpu
