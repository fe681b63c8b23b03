#include "core/cpu/threads.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <optional>
#include <utility>

#include "core/cpu/denormals.h"
#include "core/cpu/thread_team.h"

namespace voxwarp::cpu {
namespace {

/// More ranges than threads let a fast thread make up for a slow one.
constexpr int kRangesPerThread = 4;

/// Apart from OpenMP's count, which is the host program's.
thread_local std::optional<int> own_count;
thread_local std::optional<ThreadTeam> own_team;
/// A parallel_for inside another stays on its thread.
thread_local bool is_in_range = false;

/// One parallel_for, cut into `count` ranges.
struct Ranges {
  Index items;
  int count;
  detail::RangeFunction function;
  const void* body;
  std::atomic<bool> has_failed = false;
  /// Written by the one thread that set `has_failed`.
  std::exception_ptr failure;
};

void run_range(void* context, int range, int thread) {
  Ranges& of = *static_cast<Ranges*>(context);
  if (of.has_failed) return;
  const Denormals mode = exchange_mode(Denormals::flushed);
  const bool was_in_range = std::exchange(is_in_range, true);
  try {
    of.function(of.body, of.items * range / of.count, of.items * (range + 1) / of.count, thread);
  } catch (...) {
    if (!of.has_failed.exchange(true)) of.failure = std::current_exception();
  }
  is_in_range = was_in_range;
  exchange_mode(mode);
}

/// The same number for each thread, unless there are too few items for that.
int count_ranges(Index items, Index grain, int threads) {
  const Index most = items / std::max<Index>(grain, 1);
  if (threads == 1 || most <= 1) return 1;
  const Index each = std::min<Index>(most / threads, kRangesPerThread);
  return static_cast<int>(each > 0 ? each * threads : most);
}

}  // namespace

int available_cores() { return omp_get_num_procs(); }

void use_threads(int count) { own_count = count; }

int thread_count() { return own_count ? *own_count : omp_get_max_threads(); }

void detail::run_ranges(Index count, Index grain, RangeFunction function, const void* body) {
  const int threads = is_in_range ? 1 : thread_count();
  Ranges ranges{count, count_ranges(count, grain, threads), function, body};
  if (ranges.count == 1) {
    run_range(&ranges, 0, 0);
  } else {
    if (!own_team || own_team->size() != threads) own_team.emplace(threads);
    own_team->run(ranges.count, run_range, &ranges);
  }
  if (ranges.failure) std::rethrow_exception(ranges.failure);
}

}  // namespace voxwarp::cpu
