#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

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

class Transport;

/// One of `count`, numbered from zero.
struct Place {
  int index = 0;
  int count = 1;
};

/// The processes of a job: this one alone, or all that were launched together. They all make the
/// same calls in the same order, one thread at a time. A call that outlasts the timeout throws.
class Processes {
 public:
  /// `transport` is null for this process alone.
  Processes(Transport* transport, Seconds timeout) : transport_(transport), timeout_(timeout) {}
  ~Processes() {
    if (std::uncaught_exceptions() > 0) mark_failed();
  }

  Place place() const;

  /// The `value` of each process.
  template <class T>
  std::vector<T> gather(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> values(place().count);
    gather_bytes(&value, values.data(), sizeof value);
    return values;
  }
  /// The `texts` of all the processes, one process after another.
  std::vector<std::string> concatenate(const std::vector<std::string>& texts);

  /// This process's place among those that give the same `key`.
  Place place_among_equals(const std::string& key);

  /// Replaces the floats or doubles by their sums, added in the order of the processes.
  template <class T>
  void sum(std::span<T> values);

  /// From now on, the end of this process ends the others too. Unwinding past this has the same
  /// effect.
  void mark_failed();

 private:
  void gather_bytes(const void* sent, void* received, std::size_t bytes);
  void wait();

  Transport* transport_;
  Seconds timeout_;
};

}  // namespace voxwarp
