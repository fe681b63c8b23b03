// Helpers for vector kernels. Like every *_inl.h file it is compiled once for each instruction
// set, so its guard is Highway's toggle.
#if defined(VOXWARP_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXWARP_CPU_SIMD_INL_H
#undef VOXWARP_CPU_SIMD_INL_H
#else
#define VOXWARP_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include "core/cpu/simd.h"

/// For a loop over an array of vectors, which only then can live in registers.
#define VOXWARP_UNROLLED _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
constexpr int kLanes = static_cast<int>(hn::MaxLanes(D()));

/// Calls body(d) with the widest vectors that divide `width`, which is a multiple of 4.
template <class Body>
HWY_INLINE void with_widest_vectors(Index width, const Body& body) {
  if (width % 16 == 0) return body(hn::CappedTag<float, 16>());
  if (width % 8 == 0) return body(hn::CappedTag<float, 8>());
  body(hn::CappedTag<float, 4>());
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
