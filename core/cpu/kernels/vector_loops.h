// For tuned kernels that keep a functor's arithmetic and only arrange its loops so that the
// compiler can vectorise them.
#pragma once

#include "core/cpu/launcher.h"
#include "core/cpu/simd.h"
#include "core/cpu/workers.h"

namespace voxwarp::cpu {
namespace detail {

// The body comes by value so that the compiler knows that no store changes what it holds.
template <class Body>
VOXWARP_VECTOR_LOOP void call_vectorised(const Body body, Index item) {
  body(item);
}

#if defined(__x86_64__)
template <class Body>
__attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,fma"), flatten)) void call_with_avx512(
    const Body body, Index item) {
  body(item);
}
#endif

}  // namespace detail

/// Calls body(item) for [0, items) on all threads, compiled for the widest vectors. `body` should
/// capture by value. It needs AVX2, which the launcher checks before it tries a tuned kernel.
template <class Body>
void for_each_vectorised(Index items, Index floats_each, const Body& body) {
  auto call = detail::call_vectorised<Body>;
#if defined(__x86_64__)
  if (uses_avx512()) call = detail::call_with_avx512<Body>;
#endif
  parallel_for(items, kFloatsPerThread / floats_each, [&](Index begin, Index end) {
    for (Index item = begin; item < end; ++item) call(body, item);
  });
}

}  // namespace voxwarp::cpu
