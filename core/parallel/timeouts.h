#pragma once

#include <chrono>
#include <string_view>
#include <thread>

#include "core/error.h"

namespace voxwarp {

using Seconds = std::chrono::duration<double>;

/// A job gives up on a failed replica within `grace`, and on a hung one within the sum.
struct Timeouts {
  /// The longest that a replica waits for the others.
  Seconds collective{600};
  /// How long the others get to unwind after the first error.
  Seconds grace{30};
};

/// The error for a wait that took longer than `timeout`.
inline RunError timed_out(std::string_view waited_for, Seconds timeout) {
  return RunError(
      "gave up after waiting {:g} s for {}\n"
      "  a replica has hung or died; if it is only slow, raise --replica_timeout",
      timeout.count(), waited_for);
}

/// Calls `is_done(time so far)` until it returns true: eagerly at first, and then without
/// occupying a core.
template <class IsDone>
void poll_until(const IsDone& is_done) {
  const auto start = std::chrono::steady_clock::now();
  for (Seconds waited{0}; !is_done(waited); waited = std::chrono::steady_clock::now() - start) {
    if (waited < std::chrono::milliseconds(1)) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

}  // namespace voxwarp
