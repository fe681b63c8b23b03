#include "core/cpu/kernels/fused.h"

#include <algorithm>
#include <numeric>

#include "core/cpu/simd_targets.h"
#include "core/cpu/workers.h"

#ifndef VOXWARP_WINDOW_SCRATCH
#define VOXWARP_WINDOW_SCRATCH
namespace voxwarp::cpu {

/// A worker's scratch: some planes and as many rows, with margins of the window's reach, and then
/// room for a Column.
struct WindowScratch {
  static constexpr Index kRun = 256;
  static constexpr Index kRunPitch = staggered(kRun);

  WindowScratch(Extent extent, std::span<const float> taps)
      : plane_step(staggered((extent.j + std::ssize(taps) - 1) * extent.i + kLineFloats)),
        row_step(staggered(extent.i + std::ssize(taps) - 1 + kLineFloats)),
        staging(3 * std::ssize(taps) * kRunPitch) {}
  Index floats(int planes) const { return planes * (plane_step + row_step) + staging; }

  Index plane_step;
  Index row_step;
  Index staging;
};

}  // namespace voxwarp::cpu
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/kernels/lncc.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Floats>;
constexpr Floats d;
constexpr Index kRun = WindowScratch::kRun;
constexpr Index kRunPitch = WindowScratch::kRunPitch;

/// kernels::Moments for a vector of voxels.
struct Moments {
  V mass, t, p, tt, pp, tp;
};

HWY_INLINE Moments no_moments() {
  const V zero = hn::Zero(d);
  return {zero, zero, zero, zero, zero, zero};
}

/// Merges sets relative to the means of the one at the centre.
class Merger {
 public:
  HWY_INLINE explicit Merger(const Moments& centre)
      : t_(centre.t), p_(centre.p), sum_(no_moments()) {}

  /// A set whose values are all the same.
  HWY_INLINE void add_uniform(V mass, V truth, V prediction) {
    const V t = truth - t_;
    const V p = prediction - p_;
    const V weighted_t = mass * t;
    const V weighted_p = mass * p;
    sum_ = {sum_.mass + mass,
            sum_.t + weighted_t,
            sum_.p + weighted_p,
            hn::MulAdd(weighted_t, t, sum_.tt),
            hn::MulAdd(weighted_p, p, sum_.pp),
            hn::MulAdd(weighted_t, p, sum_.tp)};
  }

  HWY_INLINE void add(V tap, const Moments& part) {
    add_uniform(tap * part.mass, part.t, part.p);
    sum_.tt = hn::MulAdd(tap, part.tt, sum_.tt);
    sum_.pp = hn::MulAdd(tap, part.pp, sum_.pp);
    sum_.tp = hn::MulAdd(tap, part.tp, sum_.tp);
  }

  HWY_INLINE Moments merged() const {
    const auto has_mass = sum_.mass > hn::Zero(d);
    const V t = hn::IfThenElseZero(has_mass, sum_.t / sum_.mass);
    const V p = hn::IfThenElseZero(has_mass, sum_.p / sum_.mass);
    return {sum_.mass,
            t_ + t,
            p_ + p,
            hn::NegMulAdd(sum_.t, t, sum_.tt),
            hn::NegMulAdd(sum_.p, p, sum_.pp),
            hn::NegMulAdd(sum_.t, p, sum_.tp)};
  }

 private:
  V t_;
  V p_;
  Moments sum_;
};

/// The same for a rectangular window without a mask, whose sets all have one mass. That takes half
/// the arithmetic, and no division.
class EvenMerger {
 public:
  HWY_INLINE explicit EvenMerger(const Moments& centre)
      : t_(centre.t), p_(centre.p), between_(no_moments()), within_(no_moments()) {}

  HWY_INLINE void add_uniform(V truth, V prediction) {
    const V t = truth - t_;
    const V p = prediction - p_;
    between_.t += t;
    between_.p += p;
    between_.tt = hn::MulAdd(t, t, between_.tt);
    between_.pp = hn::MulAdd(p, p, between_.pp);
    between_.tp = hn::MulAdd(t, p, between_.tp);
  }

  HWY_INLINE void add(const Moments& part) {
    add_uniform(part.t, part.p);
    within_.tt += part.tt;
    within_.pp += part.pp;
    within_.tp += part.tp;
  }

  /// `share` is one over the number of sets. The result's mass is left at zero.
  HWY_INLINE Moments merged(V share, V mass_each) const {
    const V t = between_.t * share;
    const V p = between_.p * share;
    return {hn::Zero(d),
            t_ + t,
            p_ + p,
            hn::MulAdd(mass_each, hn::NegMulAdd(between_.t, t, between_.tt), within_.tt),
            hn::MulAdd(mass_each, hn::NegMulAdd(between_.p, p, between_.pp), within_.pp),
            hn::MulAdd(mass_each, hn::NegMulAdd(between_.t, p, between_.tp), within_.tp)};
  }

 private:
  V t_;
  V p_;
  Moments between_;
  Moments within_;
};

/// The window along one axis.
struct Taps {
  std::span<const float> weights;
  /// For an EvenMerger.
  float share = 1 / static_cast<float>(weights.size());
};

/// Six arrays, `step` floats apart. With `kIsEven` the first, the masses, is not used.
template <bool kIsEven>
struct StoredMoments {
  float* data;
  Index step;

  HWY_INLINE Moments load(Index at) const {
    const auto part = [&](int index) HWY_ATTR { return hn::LoadU(d, data + index * step + at); };
    return {part(0), part(1), part(2), part(3), part(4), part(5)};
  }

  HWY_INLINE void store(Index at, const Moments& moments, Index count) const {
    const V parts[] = {moments.mass, moments.t, moments.p, moments.tt, moments.pp, moments.tp};
    VOXWARP_UNROLLED
    for (int index = kIsEven ? 1 : 0; index < 6; ++index)
      store_first(d, parts[index], count, data + index * step + at);
  }

  /// Makes [begin, end) sets of zeros.
  void pad(Index begin, Index end, float mass) const {
    for (int index = 0; index < 6; ++index) {
      std::fill(data + index * step + begin, data + index * step + end, index == 0 ? mass : 0);
    }
  }

  /// Merges the sets around `at`, which are `stride` floats apart.
  HWY_INLINE Moments window(Index at, Index stride, const Taps& taps, float mass_each) const {
    std::conditional_t<kIsEven, EvenMerger, Merger> merger(load(at));
    at -= std::ssize(taps.weights) / 2 * stride;
    for ([[maybe_unused]] const float tap : taps.weights) {
      if constexpr (kIsEven) {
        merger.add(load(at));
      } else {
        merger.add(hn::Set(d, tap), load(at));
      }
      at += stride;
    }
    if constexpr (kIsEven) {
      return merger.merged(hn::Set(d, taps.share), hn::Set(d, mass_each));
    } else {
      return merger.merged();
    }
  }
};

/// The planes of its sample that a window around one plane reaches.
class Column {
 public:
  HWY_INLINE Column(Index plane, Extent extent, std::span<const float> window, float* room)
      : before(std::min(std::ssize(window) / 2, plane % extent.k)),
        taps(window.subspan(
            window.size() / 2 - before,
            before + 1 + std::min(std::ssize(window) / 2, extent.k - 1 - plane % extent.k))),
        first_((plane - before) * extent.stride(2)),
        voxels_(extent.stride(2)),
        room_(room) {}

  /// Copies a run of each plane to the room's part `slot`, kRunPitch apart. Planes often lie a
  /// multiple of 4 KiB apart, and reading them side by side would then evict each from the cache.
  HWY_INLINE const float* stage(const float* volume, Index at, Index count, int slot) const {
    if (volume == nullptr) return nullptr;
    float* to = room_ + slot * std::ssize(taps) * kRunPitch;
    for (Index n = 0; n < std::ssize(taps); ++n) {
      const float* from = volume + first_ + n * voxels_ + at;
      for (Index i = 0; i < count; i += kLanes<Floats>)
        hn::StoreU(hn::LoadU(d, from + i), d, to + n * kRunPitch + i);
    }
    return to;
  }

  const Index before;
  const std::span<const float> taps;

 private:
  Index first_;
  Index voxels_;
  float* room_;
};

HWY_INLINE Moments load_voxels(const kernels::VoxelMoments& voxels, Index at) {
  Moments moments{hn::Set(d, 1.0F),
                  hn::LoadU(d, voxels.truth + at),
                  hn::LoadU(d, voxels.prediction + at),
                  hn::Zero(d),
                  hn::Zero(d),
                  hn::Zero(d)};
  if (voxels.weights.mask == nullptr) return moments;
  moments.mass = hn::LoadU(d, voxels.weights.mask + at);
  moments.t = hn::IfThenElseZero(moments.mass > hn::Zero(d), moments.t);
  moments.p = hn::IfThenElseZero(moments.mass > hn::Zero(d), moments.p);
  return moments;
}

/// The moments of the lines along k through one plane. Without a mask, the taps beyond the volume
/// count as zeros.
template <bool kIsEven>
HWY_INLINE void grow_along_k(const LocalCorrelation& of, Index plane, float* room,
                             const StoredMoments<kIsEven>& to) {
  const Column column(plane, of.shape.extent, of.taps, room);
  const Index voxels = of.shape.extent.stride(2);
  const float beyond = std::accumulate(column.taps.end(), of.taps.end(),
                                       std::accumulate(of.taps.begin(), column.taps.begin(), 0.0F));
  const V share = hn::Set(d, Taps{of.taps}.share);
  for (Index run = 0; run < voxels; run += kRun) {
    const Index count = std::min(kRun, voxels - run);
    const kernels::VoxelMoments staged{
        column.stage(of.voxels.truth, run, count, 0),
        column.stage(of.voxels.prediction, run, count, 1),
        {kIsEven ? nullptr : column.stage(of.voxels.weights.mask, run, count, 2)}};
    for (Index at = 0; at < count; at += kLanes<Floats>) {
      std::conditional_t<kIsEven, EvenMerger, Merger> merger(
          load_voxels(staged, column.before * kRunPitch + at));
      for (Index n = 0; n < std::ssize(column.taps); ++n) {
        const Moments part = load_voxels(staged, n * kRunPitch + at);
        if constexpr (kIsEven) {
          merger.add_uniform(part.t, part.p);
        } else {
          merger.add_uniform(hn::Set(d, column.taps[n]) * part.mass, part.t, part.p);
        }
      }
      if constexpr (kIsEven) {
        for (std::size_t n = column.taps.size(); n < of.taps.size(); ++n)
          merger.add_uniform(hn::Zero(d), hn::Zero(d));
        to.store(run + at, merger.merged(share, hn::Set(d, 1.0F)), count - at);
      } else {
        if (beyond > 0 && staged.weights.mask == nullptr)
          merger.add_uniform(hn::Set(d, beyond), hn::Zero(d), hn::Zero(d));
        to.store(run + at, merger.merged(), count - at);
      }
    }
  }
}

/// Returns the squared correlation of `count` windows, and stores their factors.
HWY_INLINE V correlate(const LocalCorrelation& of, const Moments& moments, V weight, Index voxel,
                       Index count) {
  const V zero = hn::Zero(d);
  const V truth_variance = hn::IfThenZeroElse(moments.tt < zero, moments.tt);
  const V denominator =
      hn::MulAdd(truth_variance, hn::IfThenZeroElse(moments.pp < zero, moments.pp),
                 hn::Set(d, of.smooth_denominator));
  const V inverse = hn::IfThenZeroElse(denominator == zero, hn::Set(d, 1.0F) / denominator);
  const V correlation =
      hn::MulAdd(moments.tp, moments.tp, hn::Set(d, of.smooth_numerator)) * inverse;
  if (of.factors != nullptr) {
    const V a = hn::Set(d, -2.0F) * weight * moments.tp * inverse;
    const V b = hn::Set(d, 2.0F) * weight * correlation * truth_variance * inverse;
    store_first(d, a, count, of.factors + voxel);
    store_first(d, b, count, of.factors + voxel + of.shape.elements());
    store_first(d, hn::MulAdd(a, moments.t, b * moments.p), count,
                of.factors + voxel + 2 * of.shape.elements());
  }
  return correlation;
}

template <bool kIsEven>
HWY_INLINE void correlate_planes_as(const LocalCorrelation& given, Index begin, Index end,
                                    float* scratch, WindowScratch room, double* sums) {
  const auto [plane_step, row_step, staging] = room;
  const LocalCorrelation of = given;  // A copy, which no store can change.
  const Extent& extent = of.shape.extent;
  const Index reach = std::ssize(of.taps) / 2;
  const float* mask = of.voxels.weights.mask;
  const float line_mass =
      mask == nullptr ? std::accumulate(of.taps.begin(), of.taps.end(), 0.0F) : 0;
  // A window grows from a voxel to a line along k, to a square along j, and to a cube along i.
  const Taps taps{of.taps};
  const StoredMoments<kIsEven> lines{scratch + reach * extent.i, plane_step};
  const StoredMoments<kIsEven> squares{scratch + 6 * plane_step + reach, row_step};
  lines.pad(-reach * extent.i, plane_step - reach * extent.i, line_mass);
  squares.pad(-reach, row_step - reach, line_mass * line_mass);

  for (Index plane = begin; plane < end; ++plane) {
    grow_along_k(of, plane, scratch + 6 * (plane_step + row_step), lines);
    for (Index j = 0; j < extent.j; ++j) {
      for (Index i = 0; i < extent.i; i += kLanes<Floats>) {
        squares.store(i, lines.window(j * extent.i + i, extent.i, taps, line_mass), extent.i - i);
      }
      V total = hn::Zero(d);
      V total_weight = hn::Zero(d);
      for (Index i = 0; i < extent.i; i += kLanes<Floats>) {
        const Index voxel = (plane * extent.j + j) * extent.i + i;
        const auto inside = hn::FirstN(d, HWY_MIN(extent.i - i, kLanes<Floats>));
        const V weight = mask == nullptr ? hn::Set(d, 1.0F) : hn::LoadU(d, mask + voxel);
        const V correlation = correlate(of, squares.window(i, 1, taps, line_mass * line_mass),
                                        weight, voxel, extent.i - i);
        total = total + hn::IfThenElseZero(inside, weight * correlation);
        total_weight = total_weight + hn::IfThenElseZero(inside, weight);
      }
      sums[2 * plane] -= hn::GetLane(hn::SumOfLanes(d, total));
      sums[2 * plane + 1] += hn::GetLane(hn::SumOfLanes(d, total_weight));
    }
  }
}

/// The three factors of a vector of voxels.
struct Factors {
  V a, b, c;

  /// Filtered: the first tap's are at `from` and `step` floats apart, and the next's `stride` on.
  HWY_INLINE Factors(const float* from, Index step, Index stride, std::span<const float> taps)
      : a(hn::Zero(d)), b(a), c(a) {
    for (const float tap : taps) {
      a = hn::MulAdd(hn::Set(d, tap), hn::LoadU(d, from), a);
      b = hn::MulAdd(hn::Set(d, tap), hn::LoadU(d, from + step), b);
      c = hn::MulAdd(hn::Set(d, tap), hn::LoadU(d, from + 2 * step), c);
      from += stride;
    }
  }

  HWY_INLINE void store(float* to, Index step, Index count) const {
    store_first(d, a, count, to);
    store_first(d, b, count, to + step);
    store_first(d, c, count, to + 2 * step);
  }
};

}  // namespace

/// Plane p adds to sums[2 p] and sums[2 p + 1].
void correlate_planes(const LocalCorrelation& of, Index begin, Index end, float* scratch,
                      WindowScratch room, double* sums) {
  if (of.voxels.weights.mask == nullptr && std::ranges::count(of.taps, 1.0F) == std::ssize(of.taps))
    return correlate_planes_as<true>(of, begin, end, scratch, room, sums);
  correlate_planes_as<false>(of, begin, end, scratch, room, sums);
}

void gather_gradient_planes(const kernels::LnccGradient& given, Extent extent,
                            std::span<const float> taps, Index begin, Index end, float* scratch,
                            WindowScratch room) {
  const auto [plane_step, row_step, staging] = room;
  const kernels::LnccGradient of = given;
  const Index reach = std::ssize(taps) / 2;
  const Index voxels = extent.stride(2);
  float* lines = scratch;
  float* squares = scratch + 3 * plane_step;
  std::fill_n(scratch, 3 * (plane_step + row_step), 0.0F);
  for (Index plane = begin; plane < end; ++plane) {
    const Column column(plane, extent, taps, squares + 3 * row_step);
    for (Index run = 0; run < voxels; run += kRun) {
      const Index count = std::min(kRun, voxels - run);
      const float* staged = column.stage(of.factors, run, count, 0);
      for (const int slot : {1, 2}) column.stage(of.factors + slot * of.voxels, run, count, slot);
      for (Index at = 0; at < count; at += kLanes<Floats>) {
        Factors(staged + at, std::ssize(column.taps) * kRunPitch, kRunPitch, column.taps)
            .store(lines + reach * extent.i + run + at, plane_step, count - at);
      }
    }
    const V upstream = hn::Set(d, of.upstream[plane / extent.k]);
    for (Index row = 0; row < voxels; row += extent.i) {
      for (Index i = 0; i < extent.i; i += kLanes<Floats>)
        Factors(lines + row + i, plane_step, extent.i, taps)
            .store(squares + reach + i, row_step, extent.i - i);
      for (Index i = 0; i < extent.i; i += kLanes<Floats>) {
        const Index voxel = plane * voxels + row + i;
        const Factors sum(squares + i, row_step, 1, taps);
        const Moments own = load_voxels(of.voxel, voxel);
        const V slope = hn::MulAdd(own.t, sum.a, hn::MulSub(own.p, sum.b, sum.c));
        store_first(d, upstream * own.mass * slope, extent.i - i, of.gradient + voxel);
      }
    }
  }
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {

HWY_EXPORT(correlate_planes);
HWY_EXPORT(gather_gradient_planes);

void gather_lncc_gradient(Device& device, const Shape& shape, std::span<const float> taps,
                          const kernels::LnccGradient& kernel) {
  const WindowScratch room(shape.extent, taps);
  const Workers workers(device, Index{shape.batch} * shape.extent.k, 1, room.floats(3));
  workers.run([&](Index begin, Index end, float* scratch) {
    HWY_DYNAMIC_DISPATCH(gather_gradient_planes)
    (kernel, shape.extent, taps, begin, end, scratch, room);
  });
}

Tensor correlate_windows(Device& device, const LocalCorrelation& problem) {
  const Shape& shape = problem.shape;
  const WindowScratch room(shape.extent, problem.taps);
  PartialSums partial(shape.batch, shape.extent.k, 2);
  const Workers workers(device, Index{shape.batch} * shape.extent.k, 1, room.floats(6));
  workers.run([&](Index begin, Index end, float* scratch) {
    HWY_DYNAMIC_DISPATCH(correlate_planes)
    (problem, begin, end, scratch, room, partial.data());
  });
  Tensor sums = Tensor::uninitialised(device, Shape::per_sample(shape.batch, 2), DType::float64);
  partial.finish(sums.data<double>());
  return sums;
}

}  // namespace voxwarp::cpu
#endif
