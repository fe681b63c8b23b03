#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace voxwarp::cpu {

/// Threads that help their owner through numbered chunks of work. Each starts on a run of chunks of
/// its own, which keeps data in its cache, and then takes what the others have left.
///
/// OpenMP makes the owner wait for every thread, and spin for milliseconds meanwhile, so one core
/// that is busy loading scans, or with another job, stalls all the rest. Here the owner waits only
/// for chunks that have been started.
class ThreadTeam {
 public:
  /// `member` is 0 on the owner, and differs between chunks that run at the same time.
  using Work = void (*)(void* context, int chunk, int member);

  /// `size` counts the owner.
  explicit ThreadTeam(int size);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  int size() const { return static_cast<int>(runs_.size()); }

  /// Returns when every chunk is done. `work` must not throw.
  void run(int chunks, Work work, void* context);

 private:
  /// A place to wait that spins briefly, calling `relax`, before it sleeps.
  class Waiting {
   public:
    template <class Condition>
    void until(const Condition& holds, void (*relax)());
    /// Call it after changing what a condition reads.
    void notify();

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<int> sleepers_ = 0;
  };

  struct alignas(64) Run {
    std::atomic<int> next = 0;
    int end = 0;
  };

  void help(int member);
  void take_chunks(int member);
  void dismiss();

  std::vector<Run> runs_;
  Work work_ = nullptr;
  void* context_ = nullptr;
  /// Odd while a job is open. The members above change only while none is, and nobody is inside.
  std::atomic<unsigned> phase_ = 0;
  std::atomic<int> inside_ = 0;
  std::atomic<bool> dismissed_ = false;
  Waiting for_job_;
  Waiting for_helpers_;
  std::vector<std::thread> helpers_;
};

}  // namespace voxwarp::cpu
