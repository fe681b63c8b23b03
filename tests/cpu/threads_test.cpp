#include "core/cpu/threads.h"

#include <gtest/gtest.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <limits>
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
