#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

#include "core/text.h"

namespace voxwarp {

/// Shows how far a task has come: a live bar with the time left on a terminal, and otherwise a
/// line in the log every half minute. The bar goes when this does. Any thread may advance it.
class Progress {
 public:
  /// `done` counts the steps that an earlier process took.
  Progress(std::string title, std::int64_t total, std::int64_t done = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void set_title(std::string title);
  /// Counts one more step. `note`, such as "loss 0.42", ends the line.
  void advance(const std::string& note = {});

 private:
  using Clock = std::chrono::steady_clock;

  void show(const std::string& note);

  std::mutex mutex_;
  std::string title_;
  std::int64_t total_;
  std::int64_t done_;
  std::int64_t done_at_start_;
  bool is_live_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_shown_ = start_;
};

}  // namespace voxwarp
