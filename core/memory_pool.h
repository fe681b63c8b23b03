#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/error.h"

namespace voxwarp {

/// Where a pool gets its memory: the operating system or a GPU's driver.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  /// At least MemoryPool::kAlignment aligned, or null when there is not enough.
  virtual std::byte* reserve(std::size_t bytes) = 0;
  virtual void release(std::byte* segment, std::size_t bytes) noexcept = 0;
  /// Lets the system have these pages until they are next written, if it can.
  virtual void discard(std::byte* /*start*/, std::size_t /*bytes*/) noexcept {}
  /// For a message, such as "GPU 0 (16384 MiB in all, 120 MiB free)".
  virtual std::string describe() const = 0;
};

class OutOfMemory : public RunError {
 public:
  using RunError::RunError;
};

struct MemoryUse {
  std::size_t in_use = 0;
  std::size_t peak_in_use = 0;
  std::size_t reserved = 0;
  std::size_t peak_reserved = 0;
  /// How far into the segments blocks have reached, with the gaps between them.
  std::size_t reached = 0;
};

/// Carves blocks out of large segments, by best fit, and merges them again when they come back.
/// It grows on demand, so a step that repeats asks its source for nothing. A freed block is reused
/// at once, which is safe because all of a device's work runs in order. Not thread-safe.
class MemoryPool {
 public:
  /// What cuDNN and coalesced loads want, and a multiple of every cache line.
  static constexpr std::size_t kAlignment = 256;
  /// For `smallest_segment`: each block is a segment of exactly its size, and goes back when it is
  /// freed. That is slow, but a memory checker sees only the bounds of segments.
  static constexpr std::size_t kUnpooled = 0;

  MemoryPool(MemorySource& source, std::size_t smallest_segment);
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool();

  /// Throws OutOfMemory.
  std::byte* allocate(std::size_t bytes);
  void free(std::byte* block);

  /// For memory that is kept only for speed. While the result lives, the pool calls `give_back`
  /// before it would run out.
  std::shared_ptr<void> when_short(std::function<void()> give_back);

  /// For work that will be replayed on the same addresses. In between, the pool gives no segment
  /// back. `end_recording` returns blocks that cover all that was allocated and freed meanwhile,
  /// for the caller to free after the last replay.
  void begin_recording() { recorded_.emplace(); }
  std::vector<std::byte*> end_recording();
  bool is_pooled() const { return smallest_segment_ != kUnpooled; }

  /// For when the host is about to need much memory of its own. Using the blocks again is slower.
  void discard_free_blocks();

  const MemoryUse& use() const { return use_; }
  void reset_peaks();

 private:
  struct Block {
    std::size_t bytes;
    std::byte* segment;
    bool is_free;
  };
  using Blocks = std::map<std::byte*, Block>;

  /// The first `bytes` of a free block.
  std::byte* take(std::byte* start, std::size_t bytes);
  void make_room(std::size_t bytes);
  void grow(std::size_t bytes);
  void release_idle_segments();
  void merge_with_next(Blocks::iterator block);

  MemorySource& source_;
  std::size_t smallest_segment_;
  struct Segment {
    std::size_t bytes;
    std::size_t reached = 0;
  };

  std::map<std::byte*, Segment> segments_;
  Blocks blocks_;
  std::set<std::pair<std::size_t, std::byte*>> free_by_size_;
  MemoryUse use_;
  std::vector<std::weak_ptr<std::function<void()>>> lenders_;
  /// The start and end of each block since begin_recording.
  std::optional<std::set<std::pair<std::byte*, std::byte*>>> recorded_;
};

}  // namespace voxwarp
