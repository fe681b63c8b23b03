// Fourier transforms of 16 points along one line. Frequencies stay in bit-reversed order, which a
// pointwise product does not mind.
#if defined(VOXWARP_CPU_FOURIER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXWARP_CPU_FOURIER_INL_H
#undef VOXWARP_CPU_FOURIER_INL_H
#else
#define VOXWARP_CPU_FOURIER_INL_H
#endif

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {

/// Multiplies re + i im by exp(i pi steps / 16), for |steps| < 16.
template <class D, class V>
HWY_INLINE void rotate(D d, int steps, V& re, V& im) {
  // cos(pi n / 16) for n from 0 to 8.
  constexpr float kCosine[] = {1.0F,         0.980785280F, 0.923879533F, 0.831469612F, 0.707106781F,
                               0.555570233F, 0.382683432F, 0.195090322F, 0.0F};
  if (steps == 0) return;
  const int size = steps < 0 ? -steps : steps;
  const V old_re = re;
  if (size == 8) {
    re = steps > 0 ? hn::Neg(im) : im;
    im = steps > 0 ? old_re : hn::Neg(old_re);
    return;
  }
  const V cosine = hn::Set(d, size < 8 ? kCosine[size] : -kCosine[16 - size]);
  const V sine = hn::Set(d, (steps < 0 ? -1.0F : 1.0F) * kCosine[size < 8 ? 8 - size : size - 8]);
  re = hn::NegMulAdd(im, sine, re * cosine);
  im = hn::MulAdd(old_re, sine, im * cosine);
}

template <class V>
HWY_INLINE void butterfly(V& low, V& high) {
  const V sum = low + high;
  high = low - high;
  low = sum;
}

/// In place, by decimation in frequency.
template <int kPoints, class D, class V>
HWY_INLINE void fft(D d, V* re, V* im) {
  if constexpr (constexpr int kHalf = kPoints / 2; kHalf > 0) {
    VOXWARP_UNROLLED
    for (int t = 0; t < kHalf; ++t) {
      butterfly(re[t], re[kHalf + t]);
      butterfly(im[t], im[kHalf + t]);
      rotate(d, -16 * t / kHalf, re[kHalf + t], im[kHalf + t]);
    }
    fft<kHalf>(d, re, im);
    fft<kHalf>(d, re + kHalf, im + kHalf);
  }
}

/// Undoes fft, but for a factor of kPoints.
template <int kPoints, class D, class V>
HWY_INLINE void inverse_fft(D d, V* re, V* im) {
  if constexpr (constexpr int kHalf = kPoints / 2; kHalf > 0) {
    inverse_fft<kHalf>(d, re, im);
    inverse_fft<kHalf>(d, re + kHalf, im + kHalf);
    VOXWARP_UNROLLED
    for (int t = 0; t < kHalf; ++t) {
      rotate(d, 16 * t / kHalf, re[kHalf + t], im[kHalf + t]);
      butterfly(re[t], re[kHalf + t]);
      butterfly(im[t], im[kHalf + t]);
    }
  }
}

/// The first axis: 16 reals to 8 complex values, their polynomial at the roots of x^8 = i. The
/// product then wraps round with a change of sign, but no voxel that wraps is kept.
struct RealFourierLine {
  static constexpr int kParts = 1;

  template <class D, class V>
  static HWY_INLINE void expand(D d, const V* x, V* y) {
    VOXWARP_UNROLLED
    for (int t = 0; t < 8; ++t) {
      y[t] = x[t];
      y[8 + t] = x[8 + t];
      rotate(d, t, y[t], y[8 + t]);
    }
    fft<8>(d, y, y + 8);
  }

  /// It also divides by the factors of all three axes.
  template <class D, class V>
  static HWY_INLINE void contract(D d, const V* y, V* x) {
    VOXWARP_UNROLLED
    for (int t = 0; t < 16; ++t) x[t] = y[t] * hn::Set(d, 1.0F / (8 * 16 * 16));
    inverse_fft<8>(d, x, x + 8);
    VOXWARP_UNROLLED
    for (int t = 0; t < 8; ++t) rotate(d, -t, x[t], x[8 + t]);
  }
};

/// The other two axes: 16 real parts and then 16 imaginary parts.
struct ComplexFourierLine {
  static constexpr int kParts = 2;

  template <class D, class V>
  static HWY_INLINE void expand(D d, const V* x, V* y) {
    copy(x, y);
    fft<16>(d, y, y + 16);
  }

  template <class D, class V>
  static HWY_INLINE void contract(D d, const V* y, V* x) {
    copy(y, x);
    inverse_fft<16>(d, x, x + 16);
  }

 private:
  template <class V>
  static HWY_INLINE void copy(const V* from, V* to) {
    VOXWARP_UNROLLED
    for (int t = 0; t < 32; ++t) to[t] = from[t];
  }
};

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
