#include "tests/blocks/block_team.h"

#include <pthread.h>

#include <array>
#include <cstring>
#include <thread>
#include <vector>

namespace voxwarp::test {
namespace {

using gpu::kBlockThreads;
using gpu::kWarpThreads;

/// It sleeps at once. std::barrier spins first, which so many threads cannot afford.
class Barrier {
 public:
  explicit Barrier(int threads = kWarpThreads) { pthread_barrier_init(&handle_, nullptr, threads); }
  Barrier(const Barrier&) = delete;
  Barrier& operator=(const Barrier&) = delete;
  ~Barrier() { pthread_barrier_destroy(&handle_); }

  void wait() { pthread_barrier_wait(&handle_); }

 private:
  pthread_barrier_t handle_{};
};

struct Team {
  Team() {
    threads.reserve(kBlockThreads);
    for (int thread = 0; thread < kBlockThreads; ++thread) {
      threads.emplace_back([this, thread] {
        for (with_host.wait(); work != nullptr; with_host.wait()) {
          (*work)(thread);
          with_host.wait();
        }
      });
    }
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    work = nullptr;
    with_host.wait();
  }

  const std::function<void(int)>* work = nullptr;
  Barrier with_host{kBlockThreads + 1};
  Barrier block{kBlockThreads};
  std::array<Barrier, kBlockThreads / kWarpThreads> warps;
  std::array<const void*, kBlockThreads> offered{};
  std::vector<std::jthread> threads;
};

Team& team() {
  static Team instance;
  return instance;
}

}  // namespace

void ThreadOfBlock::wait_for_block() { team().block.wait(); }

void ThreadOfBlock::exchange_in_warp(const void* own, int delta, void* other,
                                     std::size_t bytes) const {
  Barrier& warp = team().warps.at(thread_ / kWarpThreads);
  team().offered.at(thread_) = own;
  warp.wait();
  std::memcpy(
      other,
      thread_ % kWarpThreads + delta < kWarpThreads ? team().offered.at(thread_ + delta) : own,
      bytes);
  warp.wait();
}

void on_each_thread(const std::function<void(int)>& work) {
  team().work = &work;
  team().with_host.wait();
  team().with_host.wait();
}

}  // namespace voxwarp::test
