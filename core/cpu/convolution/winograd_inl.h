// Winograd's minimal filtering for three taps, along one line (Lavin and Gray, arXiv:1509.09308).
// Tiles and filters are polynomials, evaluated at 0, at pairs of opposite points and at infinity.
#if defined(VOXWARP_CPU_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXWARP_CPU_WINOGRAD_INL_H
#undef VOXWARP_CPU_WINOGRAD_INL_H
#else
#define VOXWARP_CPU_WINOGRAD_INL_H
#endif

#include <numbers>

#include "core/cpu/convolution/winograd_transform.h"
#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {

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

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
