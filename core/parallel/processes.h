#pragma once

#include <cstddef>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "core/parallel/timeouts.h"

namespace voxwarp {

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
