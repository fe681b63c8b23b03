#pragma once

#include "core/shape.h"

namespace voxwarp::cpu {

/// The cores that this process may use, which a scheduler's CPU set limits.
int available_cores();

/// Makes the calling thread spread parallel_for, and oneDNN, over this many threads.
void use_threads(int count);

/// How many threads parallel_for uses when the calling thread gives it enough work.
int thread_count();

namespace detail {
using RangeFunction = void (*)(const void* body, Index begin, Index end);
void run_ranges(Index count, Index grain, RangeFunction function, const void* body);
}  // namespace detail

/// Covers [0, count) with calls of `body(begin, end)`, one for each thread that gets at least
/// `grain` items. Denormals are flushed to zero. `body` must not throw.
template <class Body>
void parallel_for(Index count, Index grain, const Body& body) {
  const auto call = [](const void* erased, Index begin, Index end) {
    (*static_cast<const Body*>(erased))(begin, end);
  };
  detail::run_ranges(count, grain, call, &body);
}

}  // namespace voxwarp::cpu
