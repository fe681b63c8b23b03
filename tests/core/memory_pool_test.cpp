#include "core/memory_pool.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <map>

#include "core/random.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

class LimitedSource final : public MemorySource {
 public:
  explicit LimitedSource(std::size_t limit) : left_(limit) {}
  std::byte* reserve(std::size_t bytes) override {
    if (bytes > left_) return nullptr;
    left_ -= bytes;
    ++reservations;
    return static_cast<std::byte*>(std::aligned_alloc(MemoryPool::kAlignment, bytes));
  }
  void release(std::byte* segment, std::size_t bytes) noexcept override {
    left_ += bytes;
    std::free(segment);
  }
  std::string describe() const override { return "the test source"; }

  int reservations = 0;

 private:
  std::size_t left_;
};

TEST(MemoryPool, BlocksNeverOverlapAndMergeBackIntoTheirSegment) {
  constexpr std::size_t kSegment = 1 << 20;
  LimitedSource source(kSegment);
  MemoryPool pool(source, kSegment);
  RandomStream random({.purpose = "pool"});
  std::map<std::byte*, std::size_t> live;
  for (int round = 0; round < 2000; ++round) {
    if (live.size() == 40 || (!live.empty() && random.below(3) == 0)) {
      const auto victim = std::next(live.begin(), random.below(std::ssize(live)));
      pool.free(victim->first);
      live.erase(victim);
    }
    const std::size_t bytes = 1 + random.below(5000);
    ASSERT_TRUE(live.emplace(pool.allocate(bytes), bytes).second);
    std::byte* end = nullptr;
    for (const auto& [start, size] : live) {
      ASSERT_GE(start, end);
      ASSERT_EQ(reinterpret_cast<std::uintptr_t>(start) % MemoryPool::kAlignment, 0U);
      end = start + size;
    }
  }
  for (const auto& block : live) pool.free(block.first);
  EXPECT_EQ(pool.use().in_use, 0U);
  pool.allocate(kSegment);
  EXPECT_EQ(source.reservations, 1);
}

TEST(MemoryPool, GivesIdleSegmentsBackBeforeItFails) {
  LimitedSource source(3 << 20);
  MemoryPool pool(source, 1024);
  pool.free(pool.allocate(2 << 20));
  pool.allocate(3 << 20);
  EXPECT_TRUE(test::fails_with<OutOfMemory>([&] { pool.allocate(2 << 20); },
                                            {"the test source", "2 MiB more", "3 MiB already"}));
}

}  // namespace
}  // namespace voxwarp
