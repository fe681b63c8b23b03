#include "core/cuda/uploader.h"

#include <algorithm>
#include <cstring>

#include "core/cuda/gpu_device.h"

namespace voxwarp::gpu {
namespace {

constexpr std::size_t kAlignment = MemoryPool::kAlignment;

}  // namespace

// Batches grow with the card. The largest buffer holds a labelled pair of 160x192x224 voxels.
std::size_t staging_bytes(const Card& card) {
  return std::min(card.memory_bytes / 512 / kAlignment * kAlignment, std::size_t{128} << 20);
}

Uploader::Uploader(GpuDevice& device)
    : device_(device), capacity_(staging_bytes(device.card())), transfers_(make_stream()) {
  const Shape shape = Shape::vector(static_cast<int>(capacity_));
  for (Buffer& buffer : buffers_) {
    buffer = {make_pinned_memory(capacity_), Tensor::uninitialised(device, shape, DType::uint8),
              make_event(), make_event()};
    // Queued work may still be using what the pool has just given.
    check(cudaEventRecord(buffer.emptied.get(), device.stream()), "cudaEventRecord");
  }
  check(cudaStreamWaitEvent(transfers_.get(), buffers_[0].emptied.get(), 0), "cudaStreamWaitEvent");
}

Uploader::~Uploader() { cudaStreamSynchronize(transfers_.get()); }

void Uploader::upload(std::byte* destination, const std::byte* host, std::size_t bytes) {
  for (std::size_t sent = 0; sent < bytes;) {
    if (filled_ == capacity_) switch_buffers();
    const Buffer& buffer = buffers_[current_];
    const std::size_t part = std::min(bytes - sent, capacity_ - filled_);
    std::byte* pinned = buffer.pinned.get() + filled_;
    std::byte* landing = static_cast<std::byte*>(buffer.landing.raw()) + filled_;

    std::memcpy(pinned, host + sent, part);
    check(cudaMemcpyAsync(landing, pinned, part, cudaMemcpyHostToDevice, transfers_.get()),
          "cudaMemcpyAsync");
    check(cudaEventRecord(buffer.landed.get(), transfers_.get()), "cudaEventRecord");
    check(cudaStreamWaitEvent(device_.stream(), buffer.landed.get(), 0), "cudaStreamWaitEvent");
    device_.copy(destination + sent, landing, part);

    sent += part;
    filled_ += (part + kAlignment - 1) / kAlignment * kAlignment;
    if (filled_ == capacity_) {
      check(cudaEventRecord(buffer.emptied.get(), device_.stream()), "cudaEventRecord");
    }
  }
}

void Uploader::switch_buffers() {
  current_ = 1 - current_;
  filled_ = 0;
  const Buffer& buffer = buffers_[current_];
  device_.wait_for(buffer.landed.get());
  check(cudaStreamWaitEvent(transfers_.get(), buffer.emptied.get(), 0), "cudaStreamWaitEvent");
}

}  // namespace voxwarp::gpu
