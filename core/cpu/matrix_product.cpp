#include "core/cpu/matrix_product.h"

#include "core/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/matrix_product.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

// Six rows of two vectors, with their operands, fill AVX2's 16 registers. AVX-512 has 32.
constexpr int kBlockRows = 6;
template <class D>
constexpr int kBlockVectors = kLanes<D> == 16 ? 4 : 2;

struct Operands {
  Matrices<const float> a;
  Matrices<const float> b;
  Matrices<float> c;
  int depth;
  Update update;
};

/// One block of a product, summed in registers. It prefetches the same block of the next product.
template <int kRows, int kVectors, class D>
HWY_INLINE void multiply_block(D d, const Operands& of, const float* a, const float* b, float* c) {
  hn::Vec<D> sums[kRows][kVectors];
  VOXWARP_UNROLLED
  for (int r = 0; r < kRows; ++r) {
    VOXWARP_UNROLLED
    for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(d);
  }
  int left = of.depth;
  do {
    hn::Vec<D> factors[kVectors];
    VOXWARP_UNROLLED
    for (int v = 0; v < kVectors; ++v) {
      factors[v] = hn::LoadU(d, b + v * kLanes<D>);
      if (v * kLanes<D> % kLineFloats == 0) __builtin_prefetch(b + of.b.next + v * kLanes<D>);
    }
    VOXWARP_UNROLLED
    for (int r = 0; r < kRows; ++r) {
      const auto entry = hn::Set(d, a[r * of.a.row]);
      VOXWARP_UNROLLED
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(entry, factors[v], sums[r][v]);
    }
    a += of.a.column;
    b += of.b.row;
  } while (--left > 0);

  if (of.update != Update::overwrite) {
    const auto sign = hn::Set(d, of.update == Update::add ? 1.0F : -1.0F);
    VOXWARP_UNROLLED
    for (int r = 0; r < kRows; ++r) {
      VOXWARP_UNROLLED
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::MulAdd(sums[r][v], sign, hn::LoadU(d, c + r * of.c.row + v * kLanes<D>));
      }
    }
  }
  VOXWARP_UNROLLED
  for (int r = 0; r < kRows; ++r) {
    VOXWARP_UNROLLED
    for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[r][v], d, c + r * of.c.row + v * kLanes<D>);
  }
}

/// Covers `rows` rows of a panel kVectors wide with blocks of kRows rows, and the rest with one.
template <int kRows, int kVectors, class D>
HWY_INLINE void multiply_panel(D d, const Operands& of, int rows, const float* a, const float* b,
                               float* c) {
  for (; rows >= kRows; rows -= kRows, a += kRows * of.a.row, c += kRows * of.c.row) {
    multiply_block<kRows, kVectors>(d, of, a, b, c);
    if (kRows < kBlockRows) return;
  }
  if constexpr (kRows > 1) {
    if (rows > 0) multiply_panel<kRows - 1, kVectors>(d, of, rows, a, b, c);
  }
}

template <int kVectors, class D>
HWY_INLINE void multiply_panels(D d, const Operands& of, int rows, int columns, const float* a,
                                const float* b, float* c) {
  constexpr int kWidth = kVectors * kLanes<D>;
  for (; columns >= kWidth; columns -= kWidth, b += kWidth, c += kWidth) {
    multiply_panel<kBlockRows, kVectors>(d, of, rows, a, b, c);
  }
  if constexpr (kVectors > 1) multiply_panels<kVectors / 2>(d, of, rows, columns, a, b, c);
}

template <class D>
HWY_NOINLINE void multiply_series(D d, const ProductSize size, const Operands of) {
  for (Index m = 0; m < size.count; ++m) {
    multiply_panels<kBlockVectors<D>>(d, of, size.rows, size.columns, of.a.data + m * of.a.next,
                                      of.b.data + m * of.b.next, of.c.data + m * of.c.next);
  }
}

}  // namespace

void multiply(const ProductSize& size, const Matrices<const float>& a,
              const Matrices<const float>& b, const Matrices<float>& c, Update update) {
  with_widest_vectors(size.columns, [&](auto d) HWY_ATTR {
    multiply_series(d, size, {a, b, c, size.depth, update});
  });
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {

HWY_EXPORT(multiply);

void multiply(const ProductSize& size, const Matrices<const float>& a,
              const Matrices<const float>& b, const Matrices<float>& c, Update update) {
  HWY_DYNAMIC_DISPATCH(multiply)(size, a, b, c, update);
}

}  // namespace voxwarp::cpu
#endif
