// The result is cut into panels a few vectors wide, and each panel into blocks of a few rows. A
// block's sums stay in registers through the whole depth and all the terms, and are stored once.
#include "core/cpu/matrix_product.h"

#include <utility>

#include "core/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/matrix_product.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

/// The sums that fit beside their operands: AVX2 has 16 registers and AVX-512 has 32.
template <class D>
constexpr int kSumRegisters = kLanes<D> == 16 ? 24 : 12;

/// Part of every product of a series: blocks of equal height, one below the other.
struct Panel {
  const ProductSize& size;
  const Matrices<const float>& a;
  const Matrices<const float>& b;
  const Matrices<float>& c;
  Update update;
  int first_row = 0;
  int blocks = 0;
  int first_column = 0;
};

/// Adds one product to the sums of a block.
template <int kRows, int kVectors, class D>
HWY_INLINE void add_product(D d, const float* a, Index a_row, Index a_column, const float* b,
                            Index b_row, int depth, hn::Vec<D> (&sums)[kRows][kVectors]) {
  // Three rows share a pointer, which x86 addresses with one stride. The empty statement hides the
  // pointers' relation, or the compiler gives each row a register of its own and runs out.
  const float* thirds[(kRows + 2) / 3];
  VOXWARP_UNROLLED
  for (int r = 0; r < kRows; r += 3) thirds[r / 3] = a + r * a_row;
  do {
    hn::Vec<D> factors[kVectors];
    VOXWARP_UNROLLED
    for (int v = 0; v < kVectors; ++v) factors[v] = hn::LoadU(d, b + v * kLanes<D>);
    VOXWARP_UNROLLED
    for (int r = 0; r < kRows; ++r) {
      const auto entry = hn::Set(d, thirds[r / 3][r % 3 * a_row]);
      VOXWARP_UNROLLED
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(entry, factors[v], sums[r][v]);
    }
    VOXWARP_UNROLLED
    for (const float*& third : thirds) {
      third += a_column;
      asm("" : "+r"(third));
    }
    b += b_row;
  } while (--depth > 0);
}

/// Only the first `columns` lanes of a row belong to `c`.
template <int kRows, int kVectors, class D>
HWY_INLINE void store_block(D d, hn::Vec<D> (&sums)[kRows][kVectors], Update update, int columns,
                            float* c, Index c_row) {
  if (update != Update::overwrite) {
    const auto sign = hn::Set(d, update == Update::add ? 1.0F : -1.0F);
    const float* old = c;
    VOXWARP_UNROLLED
    for (int r = 0; r < kRows; ++r, old += c_row) {
      VOXWARP_UNROLLED
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::MulAdd(sums[r][v], sign, hn::LoadU(d, old + v * kLanes<D>));
      }
    }
  }
  constexpr int kLast = (kVectors - 1) * kLanes<D>;
  VOXWARP_UNROLLED
  for (int r = 0; r < kRows; ++r, c += c_row) {
    VOXWARP_UNROLLED
    for (int v = 0; v < kVectors - 1; ++v) hn::StoreU(sums[r][v], d, c + v * kLanes<D>);
    store_first(d, sums[r][kVectors - 1], columns - kLast, c + kLast);
  }
}

template <int kRows, int kVectors, class D>
HWY_NOINLINE void multiply_blocks(const Panel& of) {
  const D d;
  for (Index m = 0; m < of.size.count; ++m) {
    for (Index block = 0, row = of.first_row; block < of.blocks; ++block, row += kRows) {
      hn::Vec<D> sums[kRows][kVectors];
      VOXWARP_UNROLLED
      for (int s = 0; s < kRows * kVectors; ++s) sums[s / kVectors][s % kVectors] = hn::Zero(d);
      const float* a = of.a.data + m * of.a.next + row * of.a.row;
      const float* b = of.b.data + m * of.b.next + of.first_column;
      Index outer = 0;
      do {
        Index inner = 0;
        do {
          add_product(d, a + inner * of.a.term[0] + outer * of.a.term[1], of.a.row, of.a.column,
                      b + inner * of.b.term[0] + outer * of.b.term[1], of.b.row, of.size.depth,
                      sums);
        } while (++inner < of.size.terms[0]);
      } while (++outer < of.size.terms[1]);
      store_block(d, sums, of.update, of.size.columns - of.first_column,
                  of.c.data + m * of.c.next + row * of.c.row + of.first_column, of.c.row);
    }
  }
}

/// Covers the rows with as few blocks as possible, whose heights differ by at most one.
template <int kVectors, class D, int... kRowsLessOne>
HWY_INLINE void multiply_panel(Panel& panel, std::integer_sequence<int, kRowsLessOne...>) {
  static constexpr void (*kByHeight[])(const Panel&) = {
      multiply_blocks<kRowsLessOne + 1, kVectors, D>...};
  constexpr int kTallest = sizeof...(kRowsLessOne);
  const int blocks = (panel.size.rows + kTallest - 1) / kTallest;
  const int height = panel.size.rows / blocks;
  const int taller = panel.size.rows % blocks;
  panel.first_row = 0;
  panel.blocks = blocks - taller;
  kByHeight[height - 1](panel);
  if (taller == 0) return;
  panel.first_row = panel.blocks * height;
  panel.blocks = taller;
  kByHeight[height](panel);
}

/// Covers the columns with panels of `kVectors`, and what is left with ever narrower ones.
template <int kVectors, class D>
HWY_INLINE void multiply_panels(Panel& panel) {
  constexpr int kTallest = HWY_MIN(12, kSumRegisters<D> / kVectors);
  while (panel.size.columns - panel.first_column > (kVectors - 1) * kLanes<D>) {
    multiply_panel<kVectors, D>(panel, std::make_integer_sequence<int, kTallest>());
    panel.first_column += kVectors * kLanes<D>;
  }
  if constexpr (kVectors > 1) multiply_panels<kVectors / 2, D>(panel);
}

}  // namespace

void multiply(const ProductSize& size, const Matrices<const float>& a,
              const Matrices<const float>& b, const Matrices<float>& c, Update update) {
  Panel panel{size, a, b, c, update};
  // Narrow rows lie close together, where most wide loads would straddle two cache lines.
  if (size.columns <= 4) return multiply_panels<1, hn::CappedTag<float, 4>>(panel);
  if (size.columns <= 8) return multiply_panels<1, hn::CappedTag<float, 8>>(panel);
  // The widest panels leave room for blocks of six rows.
  multiply_panels<kSumRegisters<Floats> / 6, Floats>(panel);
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
