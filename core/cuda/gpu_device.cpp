#include "core/cuda/gpu_device.h"

#include <cstdlib>

#include "core/cuda/convolution_plan.h"
#include "core/cuda/launch_target.h"
#include "core/cuda/uploader.h"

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
  explicit CardMemory(const GpuDevice& device) : device_(device) {}

  std::byte* reserve(std::size_t bytes) override {
    void* segment = nullptr;
    const cudaError_t code = cudaMalloc(&segment, bytes);
    if (code == cudaErrorMemoryAllocation) return nullptr;
    check(code, "cudaMalloc");
    return static_cast<std::byte*>(segment);
  }

  // Queued work may still use a segment that the pool sees as idle.
  void release(std::byte* segment, std::size_t) noexcept override {
    cudaStreamSynchronize(device_.stream());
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
  const GpuDevice& device_;
};

Stream enter_card(const Card& card, bool makes_stream) {
  check(cudaSetDevice(card.index), "cudaSetDevice");
  return makes_stream ? make_stream() : Stream();
}

}  // namespace

GpuDevice::GpuDevice(const Card& card, const Numerics& numerics, std::optional<cudaStream_t> stream)
    : Device(DeviceKind::gpu),
      card_(card),
      numerics_(numerics),
      own_stream_(enter_card(card, !stream)),
      stream_(stream.value_or(own_stream_.get())),
      source_(std::make_unique<CardMemory>(*this)),
      pool_(*source_, smallest_segment(card)) {}

GpuDevice::~GpuDevice() {
  cudaSetDevice(card_.index);
  cudaStreamSynchronize(stream());
  clear_cache();
}

void GpuDevice::make_current() { check(cudaSetDevice(card_.index), "cudaSetDevice"); }

Convolver& GpuDevice::convolver() {
  if (!convolver_) convolver_ = make_convolver(*this);
  return *convolver_;
}

void GpuDevice::upload(void* destination, const void* host, std::size_t bytes) {
  const TraceRange range("upload");
  if (!uploader_) uploader_ = std::make_unique<Uploader>(*this);
  uploader_->upload(static_cast<std::byte*>(destination), static_cast<const std::byte*>(host),
                    bytes);
}

void GpuDevice::download(void* host, const void* source, std::size_t bytes) {
  // A copy into pageable memory would wait for the earlier work itself, with no deadline.
  synchronize();
  check(cudaMemcpyAsync(host, source, bytes, cudaMemcpyDeviceToHost, stream()), "cudaMemcpyAsync");
  // This wait must not be given up, or the copy would land in memory that the caller has freed. It
  // cannot hang on another replica, as the copy is all that the stream holds.
  check(cudaStreamSynchronize(stream()), "cudaStreamSynchronize");
}

void GpuDevice::copy(void* destination, const void* source, std::size_t bytes) {
  if (destination == source) return;
  check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDeviceToDevice, stream()),
        "cudaMemcpyAsync");
}

void GpuDevice::zero(void* destination, std::size_t bytes) {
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

void GpuDevice::synchronize() {
  wait([this] { return cudaStreamQuery(stream()); });
  if (observer_ != nullptr) observer_->all_work_done();
}

cudaStream_t stream_of(Device& device) { return GpuDevice::of(device).stream(); }

void check_launch(cudaError_t code) { check(code, "the launch of a kernel"); }

std::unique_ptr<Device> open(const Card& card, const Numerics& numerics) {
  return std::make_unique<GpuDevice>(card, numerics);
}

std::unique_ptr<Device> open_on_stream(const Card& card, void* stream) {
  return std::make_unique<GpuDevice>(card, Numerics{}, static_cast<cudaStream_t>(stream));
}

}  // namespace voxwarp::gpu
