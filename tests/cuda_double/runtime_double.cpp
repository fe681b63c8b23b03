// The functions of the CUDA runtime that voxwarp calls. Any other fails to link.
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>

#include "tests/cuda_double/card_memory.h"
#include "tests/cuda_double/machine.h"
#include "tests/cuda_double/queue_kernel.h"

struct CUstream_st {
  std::shared_ptr<voxwarp::simulated::Queue> queue;
};

struct CUevent_st {
  int card;
  /// Null until it is recorded.
  std::shared_ptr<voxwarp::simulated::Queue> queue;
  std::uint64_t position = 0;
};

struct CUgraph_st {
  int card;
  std::vector<voxwarp::simulated::Queue::Task> nodes;
};

struct CUgraphExec_st : CUgraph_st {};

namespace voxwarp::simulated {
namespace {

constexpr int kOldestCapability = 70;

struct Handles {
  std::map<cudaStream_t, std::unique_ptr<CUstream_st>> streams;
  std::map<cudaEvent_t, std::unique_ptr<CUevent_st>> events;
  /// The size of each block.
  std::map<const std::byte*, std::size_t> pinned;
};

// Never destroyed, as a device may be closed by another static's destructor.
Handles& handles() {
  static auto& instance = *new Handles;
  return instance;
}

CUevent_st& event_of(cudaEvent_t event) {
  require(handles().events.contains(event), "an event was used that does not exist");
  return *event;
}

bool is_pinned(const void* pointer, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(pointer);
  const auto after = handles().pinned.upper_bound(first);
  return after != handles().pinned.begin() &&
         first + bytes <= std::prev(after)->first + std::prev(after)->second;
}

/// For what a graph cannot hold.
std::shared_ptr<Queue> live_queue_of(cudaStream_t stream, const char* what) {
  std::shared_ptr<Queue> queue = queue_of(stream);
  require(!queue->captured, "{} was tried on a stream that is being captured", what);
  return queue;
}

cudaError_t standing_error() {
  if (suffers(Fault::no_driver) || suffers(Fault::old_driver)) return cudaErrorInsufficientDriver;
  if (suffers(Fault::stub_driver)) return cudaErrorStubLibrary;
  if (suffers(Fault::mismatched_driver)) return cudaErrorSystemDriverMismatch;
  if (settings().cards == 0) return cudaErrorNoDevice;
  if (suffers(Fault::card_dies) && current_card() == 1) return cudaErrorIllegalAddress;
  return cudaSuccess;
}

/// Runs `body` under the lock, unless the driver or the card is broken.
template <class Body>
cudaError_t call(const Body& body) {
  const auto lock = lock_machine();
  ++live_counts().calls;
  if (const cudaError_t error = standing_error(); error != cudaSuccess) return error;
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return cudaSuccess;
  } else {
    return body();
  }
}

template <class Work>
void push(Queue& queue, Work work) {
  queue.push([work = std::move(work)]() mutable {
    work();
    return true;
  });
}

std::size_t hash_of(const void* data, std::size_t bytes) {
  return std::hash<std::string_view>{}({static_cast<const char*>(data), bytes});
}

void queue_upload(Queue& queue, void* destination, const void* host, std::size_t bytes) {
  require(is_pinned(host, bytes), "an upload from pageable memory would hold up the host");
  require(!queue.captured, "a graph would upload from memory that is reused");
  live_counts().uploaded_bytes += static_cast<long>(bytes);
  push(queue, [=, card = queue.card(), hash = hash_of(host, bytes)] {
    require(is_pinned(host, bytes) && hash_of(host, bytes) == hash,
            "a wait is missing: pinned memory changed before it was uploaded");
    std::memcpy(contents_of(destination, bytes, card, "an upload"), host, bytes);
  });
}

void queue_download(Queue& queue, void* host, const void* source, std::size_t bytes) {
  std::memset(host, kPoison, bytes);
  push(queue, [=, card = queue.card()] {
    std::memcpy(host, contents_of(source, bytes, card, "a download"), bytes);
  });
}

void queue_copy(Queue& queue, void* destination, const void* source, std::size_t bytes) {
  push(queue, [=, card = queue.card()] {
    std::byte* to = contents_of(destination, bytes, card, "a copy");
    const std::byte* from = contents_of(source, bytes, card, "a copy");
    require(to + bytes <= from || from + bytes <= to, "the two sides of a copy overlap");
    std::memcpy(to, from, bytes);
  });
}

}  // namespace

std::shared_ptr<Queue> queue_of(cudaStream_t stream) {
  require(handles().streams.contains(stream), "work was given to no stream, or a destroyed one");
  require(stream->queue->card() == current_card(),
          "a stream of GPU {} was used while GPU {} is current", stream->queue->card(),
          current_card());
  return stream->queue;
}

cudaError_t queue_kernel(cudaStream_t stream, Index count, std::span<const std::byte> functor,
                         ThreadRunner runner) {
  return call([&] {
    Queue& queue = *queue_of(stream);
    if (settings().capability < kOldestCapability) return cudaErrorNoKernelImageForDevice;
    require(count > 0, "a kernel was launched with no threads");
    ++live_counts().launches;
    live_counts().threads += count;
    std::vector<std::byte> copy(functor.begin(), functor.end());
    redirect_pointers(copy, queue.card());
    if (settings().dry_run) count = 0;
    push(queue, [copy = std::move(copy), count, runner] { runner(copy.data(), count); });
    return cudaSuccess;
  });
}

}  // namespace voxwarp::simulated

using namespace voxwarp::simulated;

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorIllegalAddress ? "an illegal memory access (simulated)"
                                          : "a simulated error";
}

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  const auto lock = lock_machine();
  ++live_counts().calls;
  const bool is_absent = suffers(Fault::no_driver) || suffers(Fault::stub_driver);
  *driverVersion = is_absent ? 0 : suffers(Fault::old_driver) ? 11040 : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return call([&] { *count = settings().cards; });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  return call([&] {
    if (device < 0 || device >= settings().cards) return cudaErrorInvalidDevice;
    *prop = {};
    std::strcpy(prop->name, "simulated");
    prop->major = settings().capability / 10;
    prop->minor = settings().capability % 10;
    prop->totalGlobalMem = settings().memory_bytes;
    prop->uuid.bytes[0] = static_cast<char>(device + 1);
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_card();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  const int previous = std::exchange(current_card(), device);
  return call([&] {
    if (device >= 0 && device < settings().cards && !suffers(Fault::busy)) return cudaSuccess;
    current_card() = previous;
    return suffers(Fault::busy) ? cudaErrorDevicesUnavailable : cudaErrorInvalidDevice;
  });
}

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  return call([&] {
    ++live_counts().allocations;
    *devPtr = allocate_on(current_card(), size);
    return *devPtr != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
  });
}

// Unlike the real one it waits for nothing, so queued work that needs the memory is caught.
cudaError_t cudaFree(void* devPtr) {
  const auto lock = lock_machine();
  free_on_card(devPtr);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return call([&] {
    *total = settings().memory_bytes;
    *free = *total - bytes_used_on(current_card());
  });
}

cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned int) {
  return call([&] {
    ++live_counts().allocations;
    auto* start = new std::byte[size];
    if (!settings().dry_run) std::memset(start, kPoison, size);
    handles().pinned.emplace(start, size);
    *pHost = start;
  });
}

cudaError_t cudaFreeHost(void* ptr) {
  return call([&] {
    require(handles().pinned.erase(static_cast<std::byte*>(ptr)) == 1,
            "cudaFreeHost was given memory that is not pinned");
    delete[] static_cast<std::byte*>(ptr);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned int) {
  return call([&] {
    *pStream = new CUstream_st{std::make_shared<Queue>(current_card())};
    handles().streams.emplace(*pStream, *pStream);
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&] {
    const std::shared_ptr<Queue> queue = queue_of(stream);
    require(queue->has_reached(queue->end()),
            "a wait is missing: a stream was destroyed with unfinished work");
    handles().streams.erase(stream);
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call([&] {
    Queue& queue = *live_queue_of(stream, "a wait");
    return queue.poll(queue.end()) ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const cudaError_t state = cudaStreamQuery(stream);
  if (state != cudaErrorNotReady) return state;
  auto lock = lock_machine();
  drain(*queue_of(stream), lock);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned int) {
  return call([&] {
    *event = new CUevent_st{current_card()};
    handles().events.emplace(*event, *event);
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&] { handles().events.erase(&event_of(event)); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&] {
    const std::shared_ptr<Queue> queue = live_queue_of(stream, "an event");
    require(event_of(event).card == queue->card(), "an event of GPU {} was recorded on GPU {}",
            event->card, queue->card());
    *event = {event->card, queue, queue->end()};
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call([&] {
    const bool is_done = !event_of(event).queue || event->queue->poll(event->position);
    return is_done ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int) {
  return call([&] {
    require(event_of(event).queue != nullptr, "a stream waits for an event that was not recorded");
    live_queue_of(stream, "an event")->push([mark = *event] {
      return mark.queue->advance_to(mark.position);
    });
  });
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return call([&] {
    const bool from_card = is_device_pointer(src);
    const bool to_card = is_device_pointer(dst);
    const cudaMemcpyKind actual = !from_card ? cudaMemcpyHostToDevice
                                  : to_card  ? cudaMemcpyDeviceToDevice
                                             : cudaMemcpyDeviceToHost;
    require((from_card || to_card) && kind == actual, "a copy's pointers do not fit its direction");
    (!from_card ? queue_upload
     : to_card  ? queue_copy
                : queue_download)(*queue_of(stream), dst, src, count);
  });
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  return call([&] {
    push(*queue_of(stream), [=, card = current_card()] {
      std::byte* contents = contents_of(devPtr, count, card, "cudaMemsetAsync");
      if (!settings().dry_run) std::memset(contents, value, count);
    });
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call([&] {
    require(mode == cudaStreamCaptureModeRelaxed, "that mode of capture would forbid cudaMalloc");
    live_queue_of(stream, "a capture")->captured.emplace();
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  return call([&] {
    Queue& queue = *queue_of(stream);
    require(queue.captured.has_value(), "a capture was ended that had not begun");
    *pGraph = new CUgraph_st{queue.card(), std::exchange(queue.captured, std::nullopt).value()};
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                          unsigned long long) {
  return call([&] {
    if (suffers(Fault::graphs_fail)) return cudaErrorMemoryAllocation;
    *pGraphExec = new CUgraphExec_st{*graph};
    return cudaSuccess;
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  return call([&] {
    Queue& queue = *live_queue_of(stream, "a graph's launch");
    require(graphExec->card == queue.card(), "a graph was launched on another GPU");
    ++live_counts().graph_launches;
    live_counts().graph_nodes += std::ssize(graphExec->nodes);
    for (const Queue::Task& node : graphExec->nodes) queue.push(node);
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  delete graphExec;
  return cudaSuccess;
}
