#include "core/cpu/convolution/winograd_transform.h"

#include "core/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/convolution/winograd_transform.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/convolution/winograd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Floats>;

template <class Line>
HWY_NOINLINE void expand_square(const RowSquare& square, Index zeros_before, Index zeros_behind) {
  constexpr int kVoxels = Line::kVoxels;
  constexpr int kSide = Line::kSide;
  const Floats d;
  const Index floats = square.floats;
  const Index step = square.point_step;
  float* const points = square.points;
  const auto clear = [&](Index begin, Index end) HWY_ATTR {
    for (Index at = begin; at < end; at += kLanes<Floats>) {
      for (int p = 0; p < kSide * kSide; ++p) hn::StoreU(hn::Zero(d), d, points + p * step + at);
    }
  };

  clear(-zeros_before, 0);
  Index at = 0;
  for (; at < floats; at += kLanes<Floats>) {
    const auto inside = hn::FirstN(d, HWY_MIN(floats - at, kLanes<Floats>));
    V half[kSide][kVoxels];
    VOXWARP_UNROLLED
    for (int k = 0; k < kVoxels; ++k) {
      V x[kVoxels];
      V y[kSide];
      VOXWARP_UNROLLED
      for (int j = 0; j < kVoxels; ++j) {
        x[j] = hn::IfThenElseZero(inside, hn::LoadU(d, square.rows[k * kVoxels + j] + at));
      }
      Line::expand(d, x, y);
      VOXWARP_UNROLLED
      for (int j = 0; j < kSide; ++j) half[j][k] = y[j];
    }
    VOXWARP_UNROLLED
    for (int j = 0; j < kSide; ++j) {
      V y[kSide];
      Line::expand(d, half[j], y);
      VOXWARP_UNROLLED
      for (int k = 0; k < kSide; ++k) hn::StoreU(y[k], d, points + (k * kSide + j) * step + at);
    }
  }
  clear(at, floats + zeros_behind);
}

template <class Line>
HWY_NOINLINE void contract_square(const RowSquare& square) {
  constexpr int kVoxels = Line::kVoxels;
  constexpr int kSide = Line::kSide;
  const Floats d;
  const Index floats = square.floats;
  const Index step = square.point_step;
  const float* const points = square.points;
  for (Index at = 0; at < floats; at += kLanes<Floats>) {
    V half[kVoxels][kSide];
    VOXWARP_UNROLLED
    for (int j = 0; j < kSide; ++j) {
      V y[kSide];
      V x[kVoxels];
      VOXWARP_UNROLLED
      for (int k = 0; k < kSide; ++k) y[k] = hn::LoadU(d, points + (k * kSide + j) * step + at);
      Line::contract(d, y, x);
      VOXWARP_UNROLLED
      for (int k = 0; k < kVoxels; ++k) half[k][j] = x[k];
    }
    VOXWARP_UNROLLED
    for (int k = 0; k < kVoxels; ++k) {
      V x[kVoxels];
      Line::contract(d, half[k], x);
      VOXWARP_UNROLLED
      for (int j = 0; j < kVoxels; ++j) {
        store_first(d, x[j], floats - at, square.rows[k * kVoxels + j] + at);
      }
    }
  }
}

template <class Line, bool kExpands, class D>
HWY_NOINLINE void transform_tiles(D d, const TiledRows& given) {
  const TiledRows of = given;  // A copy, which no store can change.
  const Index channels = of.channels;
  for (Index c = 0; c < channels; c += kLanes<D>) {
    float* points = of.points + c;
    for (Index row = 0; row < of.rows; ++row) {
      float* voxels = of.voxels + row * of.row_step + c;
      for (int tile = 0; tile < of.tiles_per_row; ++tile) {
        hn::Vec<D> x[Line::kVoxels];
        hn::Vec<D> y[Line::kSide];
        if constexpr (kExpands) {
          VOXWARP_UNROLLED
          for (int t = 0; t < Line::kVoxels; ++t) x[t] = hn::LoadU(d, voxels + t * channels);
          Line::expand(d, x, y);
          VOXWARP_UNROLLED
          for (int t = 0; t < Line::kSide; ++t) hn::StoreU(y[t], d, points + t * of.point_step);
        } else {
          VOXWARP_UNROLLED
          for (int t = 0; t < Line::kSide; ++t) y[t] = hn::LoadU(d, points + t * of.point_step);
          Line::contract(d, y, x);
          VOXWARP_UNROLLED
          for (int t = 0; t < Line::kVoxels; ++t) hn::StoreU(x[t], d, voxels + t * channels);
        }
        voxels += (Line::kSide - 2) * channels;
        points += channels;
      }
    }
  }
}

/// Calls body(line) with the WinogradLine of `transform`. A patch is never contracted.
template <bool kExpands, class Body>
HWY_INLINE void with_line(WinogradTransform transform, const Body& body) {
  const auto with_role = [&]<class Points>(Points) HWY_ATTR {
    if constexpr (kExpands) {
      if (transform.role == WinogradRole::patch) {
        return body(WinogradLine<Points, WinogradRole::patch>());
      }
    }
    if (transform.role == WinogradRole::tile)
      return body(WinogradLine<Points, WinogradRole::tile>());
    body(WinogradLine<Points, WinogradRole::filter>());
  };
  if (transform.side == FourPoints::kSide) return with_role(FourPoints());
  with_role(SixPoints());
}

template <bool kExpands>
HWY_INLINE void any_tiles(WinogradTransform transform, const TiledRows& rows) {
  with_line<kExpands>(transform, [&]<class Line>(Line) HWY_ATTR {
    with_widest_vectors(rows.channels,
                        [&](auto d) HWY_ATTR { transform_tiles<Line, kExpands>(d, rows); });
  });
}

}  // namespace

void expand_rows(WinogradTransform transform, const RowSquare& square, Index zeros_before,
                 Index zeros_behind) {
  with_line<true>(transform, [&]<class Line>(Line) HWY_ATTR {
    expand_square<Line>(square, zeros_before, zeros_behind);
  });
}

void contract_rows(WinogradTransform transform, const RowSquare& square) {
  with_line<false>(transform, [&]<class Line>(Line) HWY_ATTR { contract_square<Line>(square); });
}

void expand_tiles(WinogradTransform transform, const TiledRows& rows) {
  any_tiles<true>(transform, rows);
}

void contract_tiles(WinogradTransform transform, const TiledRows& rows) {
  any_tiles<false>(transform, rows);
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {

HWY_EXPORT(expand_rows);
HWY_EXPORT(contract_rows);
HWY_EXPORT(expand_tiles);
HWY_EXPORT(contract_tiles);

void expand_rows(WinogradTransform transform, const RowSquare& square, Index zeros_before,
                 Index zeros_behind) {
  HWY_DYNAMIC_DISPATCH(expand_rows)(transform, square, zeros_before, zeros_behind);
}

void contract_rows(WinogradTransform transform, const RowSquare& square) {
  HWY_DYNAMIC_DISPATCH(contract_rows)(transform, square);
}

void expand_tiles(WinogradTransform transform, const TiledRows& rows) {
  HWY_DYNAMIC_DISPATCH(expand_tiles)(transform, rows);
}

void contract_tiles(WinogradTransform transform, const TiledRows& rows) {
  HWY_DYNAMIC_DISPATCH(contract_tiles)(transform, rows);
}

}  // namespace voxwarp::cpu
#endif
