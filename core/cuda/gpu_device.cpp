#include "core/cuda/gpu_device.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/cuda/convolution_plan.h"
#include "core/cuda/launch_target.h"
#include "core/cuda/recording.h"
#include "core/cuda/uploader.h"
#include "core/gpu/tensor_cores.h"
#include "core/gpu/trials.h"
#include "core/log.h"

namespace voxwarp::gpu {
namespace {

/// Of a card's memory: few calls of the driver, and little left idle on a card that is shared.
constexpr std::size_t kSegmentsPerCard = 256;

std::size_t smallest_segment(const Card& card) {
  const char* unpooled = std::getenv("VOXWARP_UNPOOLED_MEMORY");
  if (unpooled != nullptr && std::string_view(unpooled) == "1") return MemoryPool::kUnpooled;
  return card.memory_bytes / kSegmentsPerCard;
}

class CardMemory final : public MemorySource {
 public:
  explicit CardMemory(GpuDevice& device) : device_(device) {}

  std::byte* reserve(std::size_t bytes) override {
    void* segment = nullptr;
    const cudaError_t code = cudaMalloc(&segment, bytes);
    if (code == cudaErrorMemoryAllocation) return nullptr;
    check(code, "cudaMalloc");
    return static_cast<std::byte*>(segment);
  }

  // Queued work may still use a segment that the pool sees as idle.
  void release(std::byte* segment, std::size_t) noexcept override {
    try {
      cudaStreamSynchronize(device_.stream());
    } catch (const CudaError&) {
      return;  // A card that has failed says so again at its next use.
    }
    cudaFree(segment);
  }

  std::string describe() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    return fmt::format("GPU {} ({} MiB in all, {} MiB free)", device_.card().index, total >> 20,
                       free >> 20);
  }

 private:
  GpuDevice& device_;
};

Stream enter_card(const Card& card, bool makes_stream) {
  check(cudaSetDevice(card.index), "cudaSetDevice");
  return makes_stream ? make_stream() : Stream();
}

}  // namespace

GpuDevice::GpuDevice(const Card& card, const Numerics& numerics, std::optional<cudaStream_t> stream)
    : card_(card),
      numerics_(numerics),
      own_stream_(enter_card(card, !stream)),
      stream_(stream.value_or(own_stream_.get())),
      source_(std::make_unique<CardMemory>(*this)),
      pool_(*source_, smallest_segment(card)) {
  if (card.capability < kOldestTensorCores) set_tuned(Tuned::convolutions, false);
}

GpuDevice::~GpuDevice() {
  drop_small_kernels();
  cudaSetDevice(card_.index);
  cudaStreamSynchronize(stream_);
  clear_cache();
}

void GpuDevice::make_current() { check(cudaSetDevice(card_.index), "cudaSetDevice"); }

Convolver& GpuDevice::convolver() {
  if (!convolver_) convolver_ = make_convolver(*this);
  return *convolver_;
}

void GpuDevice::upload(void* destination, const void* host, std::size_t bytes) {
  const TraceRange range("upload");
  expect_no_recording("an upload");
  if (!uploader_) uploader_ = std::make_unique<Uploader>(*this);
  uploader_->upload(static_cast<std::byte*>(destination), static_cast<const std::byte*>(host),
                    bytes);
}

void GpuDevice::download(void* host, const void* source, std::size_t bytes) {
  // A copy into pageable memory would wait for the earlier work itself, with no deadline. And if
  // the
  // wait is given up, this one still lands in memory that exists.
  const std::size_t capacity = staging_bytes(card_);
  expect_no_recording("a download");
  if (!downloads_) downloads_ = make_pinned_memory(capacity);
  for (std::size_t done = 0; done < bytes; done += capacity) {
    const std::size_t part = std::min(bytes - done, capacity);
    check(cudaMemcpyAsync(downloads_.get(), static_cast<const std::byte*>(source) + done, part,
                          cudaMemcpyDeviceToHost, stream()),
          "cudaMemcpyAsync");
    synchronize();
    std::memcpy(static_cast<std::byte*>(host) + done, downloads_.get(), part);
  }
}

void GpuDevice::copy(void* destination, const void* source, std::size_t bytes) {
  if (destination == source) return;
  check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDeviceToDevice, stream()),
        "cudaMemcpyAsync");
}

void GpuDevice::fill_with_zeros(void* destination, std::size_t bytes) {
  check(cudaMemsetAsync(destination, 0, bytes, stream()), "cudaMemsetAsync");
}

template <class Query>
void GpuDevice::wait(const Query& query) {
  poll_until([&](Seconds waited) {
    if (is_complete(query())) return true;
    if (observer_ != nullptr) observer_->still_waiting(waited);
    return false;
  });
}

void GpuDevice::wait_for(cudaEvent_t event) {
  wait([event] { return cudaEventQuery(event); });
}

void GpuDevice::expect_no_recording(const char* what) const {
  if (recording_ != nullptr) throw RunError("the work includes {}", what);
}

std::function<void()> GpuDevice::record(const std::function<void()>& work) {
  if (!numerics_.records_graphs || !pool_.is_pooled()) return {};
  flush();
  std::shared_ptr<Recording> recording;
  try {
    const std::size_t in_use = pool_.use().in_use;
    recording = std::make_shared<Recording>(stream_, pool_);
    recording_ = recording.get();
    work();
    flush();
    if (pool_.use().in_use != in_use) throw RunError("the work keeps memory");
    recording->finish();
  } catch (const std::exception& error) {
    // None of the work has been done, so the caller can do it all in the usual way.
    drop_small_kernels();
    recording.reset();
    numerics_.records_graphs = false;
    log_warning("{} goes on without CUDA graphs, which is slower: {}", name(), error.what());
  }
  recording_ = nullptr;
  if (!recording) return {};
  return [this, recording] {
    flush();
    recording->replay();
  };
}

void GpuDevice::on_host(const std::function<void()>& action) {
  if (recording_ == nullptr) return action();
  flush();
  recording_->add([this, action] {
    action();
    flush();
  });
}

void GpuDevice::synchronize() {
  expect_no_recording("a wait");
  wait([this] { return cudaStreamQuery(stream()); });
  if (observer_ != nullptr) observer_->all_work_done();
}

cudaStream_t stream_of(Device& device) { return GpuDevice::of(device).stream(); }

void check_launch(cudaError_t code) { check(code, "the launch of a kernel"); }

CurrentCardGuard::CurrentCardGuard() { check(cudaGetDevice(&card_), "cudaGetDevice"); }
CurrentCardGuard::~CurrentCardGuard() { cudaSetDevice(card_); }

std::unique_ptr<Device> open(const Card& card, const Numerics& numerics) {
  auto device = std::make_unique<GpuDevice>(card, numerics);
  if (numerics.is_wary) check_tuned_kernels(*device, numerics.precision);
  return device;
}

std::unique_ptr<Device> open_on_stream(const Card& card, void* stream) {
  // The check waits, so it has a stream of its own. Nothing may be put off on the caller's.
  const std::unique_ptr<Device> checked = open(card, {.is_wary = true});
  auto device = std::make_unique<GpuDevice>(card, Numerics{}, static_cast<cudaStream_t>(stream));
  for (int family = 0; family < kTunedFamilies; ++family)
    device->choose(static_cast<Tuned>(family), checked->runs(static_cast<Tuned>(family)));
  device->choose(Tuned::small_kernels, false);
  return device;
}

}  // namespace voxwarp::gpu
