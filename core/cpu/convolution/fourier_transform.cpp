#include "core/cpu/convolution/fourier_transform.h"

#include "core/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/convolution/fourier_transform.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/convolution/fourier_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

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
