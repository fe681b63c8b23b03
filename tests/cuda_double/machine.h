// The state that the three stand-ins share. Each of their entry points holds the lock.
#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "tests/cuda_double/simulation.h"

namespace voxwarp::simulated {

constexpr int kMostCards = 8;

[[noreturn]] void abort_with(const std::string& broken_rule);

template <class... Args>
void require(bool holds, fmt::format_string<Args...> rule, Args&&... args) {
  if (!holds) abort_with(fmt::format(rule, std::forward<Args>(args)...));
}

std::unique_lock<std::mutex> lock_machine();
Counts& live_counts();
/// Of the calling thread.
int& current_card();
/// Whether `fault` is set and has begun.
bool suffers(Fault fault);

/// A stream's work.
class Queue {
 public:
  /// Returns false, to be called again later, while it waits for something else.
  using Task = std::function<bool()>;

  explicit Queue(int card) : card_(card) {}

  int card() const { return card_; }
  /// The number of tasks ever queued.
  std::uint64_t end() const { return done_ + tasks_.size(); }
  bool has_reached(std::uint64_t position) const { return done_ >= position; }

  void push(Task task) {
    captured ? captured->push_back(std::move(task)) : tasks_.push_back(std::move(task));
  }
  /// While there is this, work goes there.
  std::optional<std::vector<Task>> captured;
  /// Does the least work that reaches `position`; false if a task is waiting.
  bool advance_to(std::uint64_t position);
  /// As advance_to, but the first time that the host asks it is only counted as a wait.
  bool poll(std::uint64_t position);

 private:
  int card_;
  std::deque<Task> tasks_;
  std::uint64_t done_ = 0;
  std::uint64_t polled_ = 0;
  bool is_advancing_ = false;
};

/// Checks that the stream exists and belongs to the current card.
std::shared_ptr<Queue> queue_of(cudaStream_t stream);
/// Does the queue's work, giving up the lock while it waits for other threads or processes.
void drain(Queue& queue, std::unique_lock<std::mutex>& lock);

}  // namespace voxwarp::simulated
