#include "core/cpu/convolution/fourier_transform.h"

#include "core/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/convolution/fourier_transform.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

// Fourier transforms of 16 points along one line. Frequencies stay in bit-reversed order, which a
// pointwise product does not mind.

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

enum class Direction { expand, contract };

/// Parallel lines between voxels and points, each `width` floats wide.
struct Lines {
  /// Voxel `begin` of the first line; only the voxels [begin, end) exist.
  float* voxels;
  Index voxel_step;
  int begin;
  int end;
  float* points;
  Index point_step;
  /// From a real part to its imaginary part.
  Index imaginary;
  int width;
  /// The lines, and the floats from one to the next on each side.
  int count;
  Index next_voxels;
  Index next_points;
  /// See Cube.
  Index ahead;
};

/// One vector of channels of one line. `kWhole` says that all its voxels exist.
template <class Line, Direction kDirection, bool kWhole, class D>
HWY_INLINE void transform_line(D d, const Lines& lines, float* voxels, float* points) {
  constexpr int kValues = Line::kParts * kFourierSide;
  hn::Vec<D> x[kValues];
  hn::Vec<D> y[kValues];
  const auto exists = [&](int t) {
    return kWhole || (t % kFourierSide >= lines.begin && t % kFourierSide < lines.end);
  };
  const auto voxel = [&](int t) {
    return voxels + (t % kFourierSide - (kWhole ? 0 : lines.begin)) * lines.voxel_step +
           t / kFourierSide * lines.imaginary;
  };
  const auto point = [&](int t) {
    return points + t % kFourierSide * lines.point_step + t / kFourierSide * lines.imaginary;
  };
  if constexpr (kDirection == Direction::expand) {
    VOXWARP_UNROLLED
    for (int t = 0; t < kValues; ++t) {
      x[t] = exists(t) ? hn::LoadU(d, voxel(t)) : hn::Zero(d);
    }
    Line::expand(d, x, y);
    VOXWARP_UNROLLED
    for (int t = 0; t < kValues; ++t) hn::StoreU(y[t], d, point(t));
  } else {
    VOXWARP_UNROLLED
    for (int t = 0; t < kValues; ++t) y[t] = hn::LoadU(d, point(t));
    Line::contract(d, y, x);
    VOXWARP_UNROLLED
    for (int t = 0; t < kValues; ++t) {
      if (exists(t)) hn::StoreU(x[t], d, voxel(t));
    }
  }
}

template <class Line, Direction kDirection, bool kWhole, class D>
HWY_NOINLINE void transform_each(D d, const Lines& given) {
  const Lines lines = given;  // A copy, which no store can change.
  for (Index line = 0; line < lines.count; ++line) {
    float* voxels = lines.voxels + line * lines.next_voxels;
    float* points = lines.points + line * lines.next_points;
    for (Index at = 0; at < lines.ahead; at += kLineFloats) {
      __builtin_prefetch(voxels + (lines.end - lines.begin) * lines.voxel_step + at);
    }
    // Downwards, so that lanes which spill into the next voxel are overwritten by its own.
    for (int c = lines.width - kLanes<D>; c >= 0; c -= kLanes<D>) {
      transform_line<Line, kDirection, kWhole>(d, lines, voxels + c, points + c);
    }
  }
}

template <class Line, Direction kDirection>
HWY_INLINE void transform(const Lines& lines) {
  with_widest_vectors(lines.width, [&](auto d) HWY_ATTR {
    if (lines.begin == 0 && lines.end == kFourierSide) {
      return transform_each<Line, kDirection, true>(d, lines);
    }
    transform_each<Line, kDirection, false>(d, lines);
  });
}

/// Axis i runs between the cube and the spectrum, and axes j and k within the spectrum.
template <Direction kDirection>
void transform_cube(const Cube& cube, const Spectrum& spectrum, int width) {
  constexpr int kRowPoints = kFourierSide / 2;
  const auto along_i = [&](int k) HWY_ATTR {
    transform<RealFourierLine, kDirection>(
        {.voxels = cube.data + (k - cube.begin.k) * cube.stride[2],
         .voxel_step = cube.stride[0],
         .begin = cube.begin.i,
         .end = cube.end.i,
         .points = spectrum.data + k * spectrum.stride[2] + cube.begin.j * spectrum.stride[1],
         .point_step = spectrum.stride[0],
         .width = width,
         .count = cube.end.j - cube.begin.j,
         .next_voxels = cube.stride[1],
         .next_points = spectrum.stride[1],
         .ahead = cube.ahead});
  };
  const auto across = [&](int axis, float* row) HWY_ATTR {
    // Where the points of a row touch, their eight lines are one wide line.
    const bool dense = width == spectrum.stride[0];
    transform<ComplexFourierLine, kDirection>(
        {.voxels = row + cube.begin[axis] * spectrum.stride[axis],
         .voxel_step = spectrum.stride[axis],
         .begin = cube.begin[axis],
         .end = cube.end[axis],
         .points = row,
         .point_step = spectrum.stride[axis],
         .imaginary = kRowPoints * spectrum.stride[0],
         .width = dense ? kRowPoints * width : width,
         .count = dense ? 1 : kRowPoints,
         .next_voxels = spectrum.stride[0],
         .next_points = spectrum.stride[0]});
  };
  const auto along_k = [&]() HWY_ATTR {
    for (int j = 0; j < kFourierSide; ++j) across(2, spectrum.data + j * spectrum.stride[1]);
  };

  if (kDirection == Direction::contract) along_k();
  for (int k = cube.begin.k; k < cube.end.k; ++k) {
    if (kDirection == Direction::expand) along_i(k);
    across(1, spectrum.data + k * spectrum.stride[2]);
    if (kDirection == Direction::contract) along_i(k);
  }
  if (kDirection == Direction::expand) along_k();
}

}  // namespace

void expand(const Cube& from, const Spectrum& to, int width) {
  transform_cube<Direction::expand>(from, to, width);
}

void contract(const Spectrum& from, const Cube& to, int width) {
  transform_cube<Direction::contract>(to, from, width);
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {

HWY_EXPORT(expand);
HWY_EXPORT(contract);

void expand(const Cube& from, const Spectrum& to, int width) {
  HWY_DYNAMIC_DISPATCH(expand)(from, to, width);
}

void contract(const Spectrum& from, const Cube& to, int width) {
  HWY_DYNAMIC_DISPATCH(contract)(from, to, width);
}

}  // namespace voxwarp::cpu
#endif
