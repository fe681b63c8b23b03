#pragma once

#include <type_traits>

#include "core/shape.h"

namespace voxwarp::cpu {

/// The cores that this process may use, which a scheduler's CPU set limits.
int available_cores();

/// Makes the calling thread spread parallel_for, and oneDNN, over this many threads.
void use_threads(int count);

/// How many threads parallel_for uses when the calling thread gives it enough work.
int thread_count();

namespace detail {
using RangeFunction = void (*)(const void* body, Index begin, Index end, int thread);
void run_ranges(Index count, Index grain, RangeFunction function, const void* body);
}  // namespace detail

/// Covers [0, count) with calls of `body(begin, end)` on at least `grain` items, a few for each
/// thread. A third parameter gets the thread's number, below thread_count(); which thread takes
/// which range varies from run to run. Denormals are flushed to zero. If `body` throws, ranges that
/// have not started are left out, and the caller gets the first exception once the rest have ended.
template <class Body>
void parallel_for(Index count, Index grain, const Body& body) {
  const auto call = [](const void* erased, Index begin, Index end, [[maybe_unused]] int thread) {
    if constexpr (std::is_invocable_v<Body, Index, Index>) {
      (*static_cast<const Body*>(erased))(begin, end);
    } else {
      (*static_cast<const Body*>(erased))(begin, end, thread);
    }
  };
  detail::run_ranges(count, grain, call, &body);
}

}  // namespace voxwarp::cpu
