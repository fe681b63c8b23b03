#pragma once

#include <array>

#include "core/cuda/runtime.h"
#include "core/tensor.h"

namespace voxwarp::gpu {

class GpuDevice;
struct Card;

/// Of each pinned buffer.
std::size_t staging_bytes(const Card& card);

/// Brings the next batch over the bus while the card still works on the last.
///
/// A destination comes from the pool, so work that is still queued may be using it, and only the
/// device's own stream may write to it. Data therefore goes from pinned memory to a landing area on
/// a second stream, and from there to its destination in order. Two such buffers fill in turn; the
/// host waits only when it is so far ahead that it needs one whose transfers have not finished.
class Uploader {
 public:
  explicit Uploader(GpuDevice& device);
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;
  ~Uploader();

  void upload(std::byte* destination, const std::byte* host, std::size_t bytes);

 private:
  struct Buffer {
    PinnedMemory pinned;
    Tensor landing;
    /// The pinned memory has been read, and the landing area written.
    Event landed;
    /// The landing area has been read.
    Event emptied;
  };

  void switch_buffers();

  GpuDevice& device_;
  std::size_t capacity_;
  Stream transfers_;
  std::array<Buffer, 2> buffers_;
  int current_ = 0;
  std::size_t filled_ = 0;
};

}  // namespace voxwarp::gpu
