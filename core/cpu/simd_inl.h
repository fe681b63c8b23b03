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

/// The widest vectors.
using Floats = hn::CappedTag<float, kLineFloats>;

/// Stores the first `count` lanes, or all if there are no more, and touches nothing behind them.
template <class D>
HWY_INLINE void store_first(D d, hn::Vec<D> value, Index count, float* to) {
  if (HWY_LIKELY(count >= kLanes<D>)) return hn::StoreU(value, d, to);
  hn::BlendedStore(value, hn::FirstN(d, count), d, to);
}

#if HWY_TARGET != HWY_SCALAR
/// Transposes each 4x4 block that four vectors hold side by side.
template <class D>
HWY_INLINE void transpose_blocks(D d, hn::Vec<D> (&lines)[4]) {
  VOXWARP_UNROLLED
  for (int round = 0; round < 2; ++round) {
    const hn::Vec<D> old[] = {lines[0], lines[1], lines[2], lines[3]};
    VOXWARP_UNROLLED
    for (int t = 0; t < 2; ++t) {
      lines[2 * t] = hn::InterleaveLower(d, old[t], old[t + 2]);
      lines[2 * t + 1] = hn::InterleaveUpper(d, old[t], old[t + 2]);
    }
  }
}
#endif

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
