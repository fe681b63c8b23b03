#include "core/cpu/threads.h"

#include <omp.h>

#include <algorithm>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace voxwarp::cpu {
namespace {

// Arithmetic on denormals is many times slower, and blurred labels and late gradients are full of
// them. The setting stays with the thread, so oneDNN's kernels inherit it.
void flush_denormals() {
#ifdef __x86_64__
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
#endif
}

}  // namespace

int available_cores() { return omp_get_num_procs(); }

void use_threads(int count) {
  omp_set_num_threads(count);
#pragma omp parallel
  flush_denormals();
}

int thread_count() { return omp_get_max_threads(); }

void detail::run_ranges(Index count, Index grain, RangeFunction function, const void* body) {
  const Index parts = std::min<Index>(thread_count(), count / std::max<Index>(grain, 1));
  if (parts <= 1) {
    flush_denormals();
    return function(body, 0, count);
  }
  // The whole team starts even for fewer parts: libgomp ends and remakes threads when its size
  // changes.
#pragma omp parallel for schedule(static, 1)
  for (Index part = 0; part < parts; ++part) {
    flush_denormals();
    function(body, count * part / parts, count * (part + 1) / parts);
  }
}

}  // namespace voxwarp::cpu
