#include "core/cpu/convolution/winograd_transform.h"

#include <numbers>

#include "core/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/convolution/winograd_transform.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Floats>;

// Winograd's minimal filtering for three taps, along one line (Lavin and Gray, arXiv:1509.09308).
// Tiles and filters are polynomials, evaluated at 0, at pairs of opposite points and at infinity.
// With M(x) the product of x - p over the finite points p, `interpolate` applies the coefficients
// of each M(x) / (x - p) and of M(x) to a patch, and a filter's value at p is divided by M'(p).

/// M(x) = x (x^2 - 1).
struct FourPoints {
  static constexpr int kSide = 4;
  static constexpr float kPair[] = {1};
  static constexpr float kSlopeAtZero = -1;
  static constexpr float kSlopeAtPair[] = {2};

  template <class D, class V>
  static HWY_INLINE void interpolate(D /*d*/, const V* x, V* y) {
    y[0] = x[2] - x[0];
    y[1] = x[2] + x[1];
    y[2] = x[2] - x[1];
    y[3] = x[3] - x[1];
  }
};

/// M(x) = x (x^2 - 1/2) (x^2 - 2), which rounds several times less than the usual 1 and 2.
struct SixPoints {
  static constexpr int kSide = 6;
  static constexpr float kPair[] = {std::numbers::sqrt2_v<float> / 2, std::numbers::sqrt2_v<float>};
  static constexpr float kSlopeAtZero = 1;
  static constexpr float kSlopeAtPair[] = {-1.5F, 6};

  template <class D, class V>
  static HWY_INLINE void interpolate(D d, const V* x, V* y) {
    y[0] = hn::NegMulAdd(hn::Set(d, 2.5F), x[2], x[0] + x[4]);
    y[5] = hn::NegMulAdd(hn::Set(d, 2.5F), x[3], x[1] + x[5]);
    VOXWARP_UNROLLED
    for (int p = 0; p < 2; ++p) {
      const V other_square = hn::Set(d, p == 0 ? 2.0F : 0.5F);
      const V even = hn::NegMulAdd(other_square, x[2], x[4]);
      const V odd = hn::NegMulAdd(other_square, x[1], x[3]);
      y[2 * p + 1] = hn::MulAdd(hn::Set(d, kPair[p]), odd, even);
      y[2 * p + 2] = hn::NegMulAdd(hn::Set(d, kPair[p]), odd, even);
    }
  }
};

/// Takes the `kVoxels` values x of a line to its `kSide` points y, in the order 0, each p and -p,
/// and infinity.
template <class Points, WinogradRole kRole>
struct WinogradLine {
  static constexpr int kSide = Points::kSide;
  static constexpr int kVoxels = WinogradTransform{kSide, kRole}.voxels();

  template <class D, class V>
  static HWY_INLINE void expand(D d, const V* x, V* y) {
    if constexpr (kRole == WinogradRole::patch) {
      Points::interpolate(d, x, y);
    } else {
      y[0] = x[0] * hn::Set(d, kWeightAtZero);
      y[kSide - 1] = x[kVoxels - 1];
      VOXWARP_UNROLLED
      for (int p = 0; p < kPairs; ++p) {
        V by_parity[] = {x[0] * hn::Set(d, weight(p, 0)), x[1] * hn::Set(d, weight(p, 1))};
        VOXWARP_UNROLLED
        for (int t = 2; t < kVoxels; ++t) {
          by_parity[t % 2] = hn::MulAdd(x[t], hn::Set(d, weight(p, t)), by_parity[t % 2]);
        }
        y[2 * p + 1] = by_parity[0] + by_parity[1];
        y[2 * p + 2] = by_parity[0] - by_parity[1];
      }
    }
  }

  /// The transpose of expand, for a tile or a filter.
  template <class D, class V>
  static HWY_INLINE void contract(D d, const V* y, V* x) {
    VOXWARP_UNROLLED
    for (int t = 0; t < kVoxels; ++t) {
      x[t] = t == 0             ? y[0] * hn::Set(d, kWeightAtZero)
             : t == kVoxels - 1 ? y[kSide - 1]
                                : hn::Zero(d);
      VOXWARP_UNROLLED
      for (int p = 0; p < kPairs; ++p) {
        const V pair = t % 2 == 0 ? y[2 * p + 1] + y[2 * p + 2] : y[2 * p + 1] - y[2 * p + 2];
        x[t] = hn::MulAdd(pair, hn::Set(d, weight(p, t)), x[t]);
      }
    }
  }

 private:
  static constexpr int kPairs = kSide / 2 - 1;
  static constexpr float kWeightAtZero =
      kRole == WinogradRole::filter ? 1 / Points::kSlopeAtZero : 1;

  static constexpr float weight(int pair, int power) {
    double value = kRole == WinogradRole::filter ? 1.0 / Points::kSlopeAtPair[pair] : 1.0;
    for (int t = 0; t < power; ++t) value *= Points::kPair[pair];
    return static_cast<float>(value);
  }
};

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
