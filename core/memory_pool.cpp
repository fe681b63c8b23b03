#include "core/memory_pool.h"

#include <algorithm>
#include <utility>

namespace voxwarp {
namespace {

std::size_t mebibytes(std::size_t bytes) { return (bytes + (1U << 20) - 1) >> 20; }

}  // namespace

MemoryPool::MemoryPool(MemorySource& source, std::size_t smallest_segment)
    : source_(source), smallest_segment_(smallest_segment) {}

MemoryPool::~MemoryPool() {
  for (const auto& [start, segment] : segments_) source_.release(start, segment.bytes);
}

std::byte* MemoryPool::allocate(std::size_t bytes) {
  const std::size_t unit = smallest_segment_ == kUnpooled ? 1 : kAlignment;
  bytes = (std::max<std::size_t>(bytes, 1) + unit - 1) / unit * unit;
  try {
    make_room(bytes);
  } catch (const OutOfMemory&) {
    if (recorded_) throw;
    for (const auto& lender : lenders_) {
      if (const auto give_back = lender.lock()) (*give_back)();
    }
    make_room(bytes);
  }

  std::byte* start = free_by_size_.lower_bound({bytes, nullptr})->second;
  if (recorded_) recorded_->emplace(start, start + bytes);
  return take(start, bytes);
}

std::vector<std::byte*> MemoryPool::end_recording() {
  const auto recorded = std::exchange(recorded_, std::nullopt).value();
  std::vector<std::byte*> held;
  for (const auto& [bytes, start] : std::set(free_by_size_)) {
    std::byte* end = start;
    for (auto used = recorded.lower_bound({start, nullptr});
         used != recorded.end() && used->first < start + bytes; ++used) {
      end = std::clamp(used->second, end, start + bytes);
    }
    if (end > start) held.push_back(take(start, end - start));
  }
  return held;
}

std::byte* MemoryPool::take(std::byte* start, std::size_t bytes) {
  Block& block = blocks_.at(start);
  free_by_size_.erase({block.bytes, start});
  if (const std::size_t spare = block.bytes - bytes; spare > 0) {
    blocks_.emplace(start + bytes, Block{spare, block.segment, true});
    free_by_size_.emplace(spare, start + bytes);
  }
  block.bytes = bytes;
  block.is_free = false;
  std::size_t& reached = segments_.at(block.segment).reached;
  const std::size_t end = std::max<std::size_t>(reached, start + bytes - block.segment);
  use_.reached += end - std::exchange(reached, end);
  use_.in_use += bytes;
  use_.peak_in_use = std::max(use_.peak_in_use, use_.in_use);
  return start;
}

void MemoryPool::free(std::byte* block) {
  const auto freed = blocks_.find(block);
  freed->second.is_free = true;
  use_.in_use -= freed->second.bytes;
  free_by_size_.emplace(freed->second.bytes, block);
  merge_with_next(freed);
  if (freed != blocks_.begin()) merge_with_next(std::prev(freed));
  if (smallest_segment_ == kUnpooled) release_idle_segments();
}

void MemoryPool::discard_free_blocks() {
  for (const auto& [bytes, start] : free_by_size_) source_.discard(start, bytes);
}

void MemoryPool::reset_peaks() {
  use_.peak_in_use = use_.in_use;
  use_.peak_reserved = use_.reserved;
}

std::shared_ptr<void> MemoryPool::when_short(std::function<void()> give_back) {
  std::erase_if(lenders_, [](const auto& lender) { return lender.expired(); });
  auto lender = std::make_shared<std::function<void()>>(std::move(give_back));
  lenders_.push_back(lender);
  return lender;
}

void MemoryPool::make_room(std::size_t bytes) {
  if (free_by_size_.empty() || free_by_size_.rbegin()->first < bytes) grow(bytes);
}

void MemoryPool::grow(std::size_t bytes) {
  std::size_t size = std::max(bytes, smallest_segment_);
  std::byte* segment = source_.reserve(size);
  if (segment == nullptr) {
    if (!recorded_) release_idle_segments();
    size = bytes;
    segment = source_.reserve(size);
  }
  if (segment == nullptr) {
    throw OutOfMemory("out of memory on {}: needed {} MiB more with {} MiB already in use",
                      source_.describe(), mebibytes(bytes), mebibytes(use_.in_use));
  }
  segments_.emplace(segment, Segment{size});
  blocks_.emplace(segment, Block{size, segment, true});
  free_by_size_.emplace(size, segment);
  use_.reserved += size;
  use_.peak_reserved = std::max(use_.peak_reserved, use_.reserved);
}

void MemoryPool::release_idle_segments() {
  for (auto segment = segments_.begin(); segment != segments_.end();) {
    std::byte* start = segment->first;
    const auto [bytes, reached] = segment->second;
    if (free_by_size_.erase({bytes, start}) == 0) {
      ++segment;
      continue;
    }
    blocks_.erase(start);
    source_.release(start, bytes);
    use_.reserved -= bytes;
    use_.reached -= reached;
    segment = segments_.erase(segment);
  }
}

void MemoryPool::merge_with_next(Blocks::iterator block) {
  const auto next = std::next(block);
  if (next == blocks_.end() || !block->second.is_free || !next->second.is_free ||
      next->second.segment != block->second.segment) {
    return;
  }
  free_by_size_.erase({block->second.bytes, block->first});
  free_by_size_.erase({next->second.bytes, next->first});
  block->second.bytes += next->second.bytes;
  blocks_.erase(next);
  free_by_size_.emplace(block->second.bytes, block->first);
}

}  // namespace voxwarp
