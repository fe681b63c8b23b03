#include "core/cpu/threads.h"

#include <gtest/gtest.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <limits>
#include <new>
#include <thread>
#include <vector>

#include "core/cpu/cpu_device.h"

namespace voxwarp::test {
namespace {

TEST(ParallelFor, VisitsEveryItemOnce) {
  for (const int threads : {1, 2, 5}) {
    const auto device = open_cpu({threads});
    for (int count = 0; count < 300; ++count) {
      const Index grain = count % 7;
      std::vector<int> visits(count);
      std::vector<std::atomic<int>> running(threads);
      cpu::parallel_for(count, grain, [&](Index begin, Index end, int thread) {
        EXPECT_EQ(++running.at(thread), 1);
        EXPECT_GE(end - begin, std::min<Index>(grain, count));
        for (Index item = begin; item < end; ++item) ++visits[item];
        --running[thread];
      });
      ASSERT_EQ(visits, std::vector<int>(count, 1));
    }
  }
}

TEST(ParallelFor, OthersTakeTheWorkOfAThreadThatIsHeldUp) {
  constexpr int kItems = 8;
  const auto device = open_cpu({2});
  for (int round = 0; round < 3; ++round) {
    // Long enough for the helper to fall asleep.
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    std::atomic<int> done = 0;
    cpu::parallel_for(kItems, 1, [&](Index begin, Index end) {
      while (begin == 0 && done < kItems - end) std::this_thread::yield();
      done += static_cast<int>(end - begin);
    });
    EXPECT_EQ(done, kItems);
  }
}

TEST(ParallelFor, HandsAnExceptionToItsCallerOnceNoRangeRuns) {
  const auto device = open_cpu({2});
  for (const int thrower : {0, 1}) {
    std::atomic<int> started = 0;
    std::atomic<int> finished = 0;
    // Each range waits for the other, so both threads take one. That also shows that the first
    // round's failure has not cost the second its helper.
    const auto body = [&](Index, Index, int thread) {
      ++started;
      while (started < 2) std::this_thread::yield();
      if (thread == thrower) throw std::bad_alloc();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      ++finished;
    };
    EXPECT_THROW(cpu::parallel_for(2, 1, body), std::bad_alloc);
    EXPECT_EQ(finished, 1);
  }
  EXPECT_THROW(cpu::parallel_for(1, 1, [](Index, Index) { throw std::bad_alloc(); }),
               std::bad_alloc);
}

TEST(ParallelFor, NestsAndFlushesDenormals) {
  const auto device = open_cpu({3});
  std::vector<float> halves(12 * 5, 1);
  cpu::parallel_for(12, 1, [&](Index begin, Index end) {
    cpu::parallel_for((end - begin) * 5, 1, [&](Index first, Index last) {
      const volatile float smallest = std::numeric_limits<float>::min();
      for (Index at = first; at < last; ++at) halves[begin * 5 + at] = smallest / 2;
    });
  });
#ifdef __x86_64__
  for (const float half : halves) EXPECT_EQ(std::bit_cast<int>(half), 0);
#else
  for (const float half : halves) EXPECT_LT(half, 1);
#endif
}

}  // namespace
}  // namespace voxwarp::test
