#include "core/cpu/thread_team.h"

#include <chrono>

namespace voxwarp::cpu {
namespace {

/// Longer than most gaps between the kernels of a step, and far shorter than a time slice.
constexpr std::chrono::microseconds kLongestSpin{200};

void spin_once() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace

template <class Condition>
void ThreadTeam::Waiting::until(const Condition& holds, void (*relax)()) {
  using Clock = std::chrono::steady_clock;
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < kLongestSpin; relax()) {
    if (holds()) return;
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, holds);
  --sleepers_;
}

void ThreadTeam::Waiting::notify() {
  if (sleepers_ == 0) return;
  // A sleeper that has tested its condition holds the mutex until it can be woken.
  { const std::lock_guard lock(mutex_); }
  changed_.notify_all();
}

ThreadTeam::ThreadTeam(int size) : runs_(size) {
  try {
    for (int member = 1; member < size; ++member)
      helpers_.emplace_back(&ThreadTeam::help, this, member);
  } catch (...) {
    dismiss();
    throw;
  }
}

ThreadTeam::~ThreadTeam() { dismiss(); }

void ThreadTeam::dismiss() {
  dismissed_ = true;
  for_job_.notify();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadTeam::run(int chunks, Work work, void* context) {
  work_ = work;
  context_ = context;
  const auto start_of = [&](int member) { return (chunks * member + size() - 1) / size(); };
  for (int member = 0; member < size(); ++member) {
    runs_[member].next = start_of(member);
    runs_[member].end = start_of(member + 1);
  }
  ++phase_;
  for_job_.notify();
  take_chunks(0);
  ++phase_;
  for_helpers_.until([&] { return inside_ == 0; }, spin_once);
}

void ThreadTeam::help(int member) {
  for (unsigned seen = 0;;) {
    // An idle helper yields: on a busy machine it may share its core with the owner.
    for_job_.until([&] { return phase_ != seen || dismissed_; }, [] { std::this_thread::yield(); });
    if (dismissed_) return;
    seen = phase_;
    if (seen % 2 == 0) continue;
    ++inside_;
    if (phase_ == seen) take_chunks(member);
    --inside_;
    for_helpers_.notify();
  }
}

void ThreadTeam::take_chunks(int member) {
  for (int other = 0; other < size(); ++other) {
    Run& run = runs_[(member + other) % size()];
    while (run.next < run.end) {
      if (const int chunk = run.next++; chunk < run.end) work_(context_, chunk, member);
    }
  }
}

}  // namespace voxwarp::cpu
