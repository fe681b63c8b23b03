#include "core/cpu/kernels/fused.h"

#include <algorithm>
#include <numeric>

#include "core/cpu/simd_targets.h"
#include "core/cpu/workers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/kernels/lncc.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Floats>;
constexpr Floats d;

/// kernels::Moments for a vector of voxels.
struct Moments {
  V mass, t, p, tt, pp, tp;
};

/// Merges sets relative to the means of the one at the centre.
class Merger {
 public:
  HWY_INLINE explicit Merger(const Moments& centre)
      : t_(centre.t), p_(centre.p), sum_{hn::Zero(d), hn::Zero(d), hn::Zero(d),
                                         hn::Zero(d), hn::Zero(d), hn::Zero(d)} {}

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

/// Six arrays, `step` floats apart.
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
    for (int index = 0; index < 6; ++index)
      store_first(d, parts[index], count, data + index * step + at);
  }

  /// Makes [begin, end) sets of zeros.
  void pad(Index begin, Index end, float mass) const {
    for (int index = 0; index < 6; ++index) {
      std::fill(data + index * step + begin, data + index * step + end, index == 0 ? mass : 0);
    }
  }

  /// Merges the sets around `at`, which are `stride` floats apart.
  HWY_INLINE Moments window(Index at, Index stride, std::span<const float> taps) const {
    Merger merger(load(at));
    at -= std::ssize(taps) / 2 * stride;
    for (const float tap : taps) {
      merger.add(hn::Set(d, tap), load(at));
      at += stride;
    }
    return merger.merged();
  }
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
HWY_INLINE void grow_along_k(const LocalCorrelation& of, Index plane, const StoredMoments& to) {
  const Extent& extent = of.shape.extent;
  const Index voxels = extent.stride(2);
  const Index reach = std::ssize(of.taps) / 2;
  const Index first = std::max(-reach, -(plane % extent.k));
  const Index last = std::min(reach, extent.k - 1 - plane % extent.k);
  const float* taps = of.taps.data() + reach;
  const float beyond = std::accumulate(taps + last + 1, taps + reach + 1,
                                       std::accumulate(taps - reach, taps + first, 0.0F));
  for (Index at = 0; at < voxels; at += kLanes<Floats>) {
    Merger merger(load_voxels(of.voxels, plane * voxels + at));
    for (Index offset = first; offset <= last; ++offset) {
      const Moments part = load_voxels(of.voxels, (plane + offset) * voxels + at);
      merger.add_uniform(hn::Set(d, taps[offset]) * part.mass, part.t, part.p);
    }
    if (beyond > 0 && of.voxels.weights.mask == nullptr)
      merger.add_uniform(hn::Set(d, beyond), hn::Zero(d), hn::Zero(d));
    to.store(at, merger.merged(), voxels - at);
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

}  // namespace

/// `scratch` has room for the moments of a plane and of a row, each with a margin of the window's
/// reach. Plane p adds to sums[2 p] and sums[2 p + 1].
void correlate_planes(const LocalCorrelation& given, Index begin, Index end, float* scratch,
                      Index plane_step, Index row_step, double* sums) {
  const LocalCorrelation of = given;  // A copy, which no store can change.
  const Extent& extent = of.shape.extent;
  const Index reach = std::ssize(of.taps) / 2;
  const float* mask = of.voxels.weights.mask;
  const float line_mass =
      mask == nullptr ? std::accumulate(of.taps.begin(), of.taps.end(), 0.0F) : 0;
  // A window grows from a voxel to a line along k, to a square along j, and to a cube along i.
  const StoredMoments lines{scratch + reach * extent.i, plane_step};
  const StoredMoments squares{scratch + 6 * plane_step + reach, row_step};
  lines.pad(-reach * extent.i, plane_step - reach * extent.i, line_mass);
  squares.pad(-reach, row_step - reach, line_mass * line_mass);

  for (Index plane = begin; plane < end; ++plane) {
    grow_along_k(of, plane, lines);
    for (Index j = 0; j < extent.j; ++j) {
      for (Index i = 0; i < extent.i; i += kLanes<Floats>) {
        squares.store(i, lines.window(j * extent.i + i, extent.i, of.taps), extent.i - i);
      }
      V total = hn::Zero(d);
      V total_weight = hn::Zero(d);
      for (Index i = 0; i < extent.i; i += kLanes<Floats>) {
        const Index voxel = (plane * extent.j + j) * extent.i + i;
        const auto inside = hn::FirstN(d, HWY_MIN(extent.i - i, kLanes<Floats>));
        const V weight = mask == nullptr ? hn::Set(d, 1.0F) : hn::LoadU(d, mask + voxel);
        const V correlation =
            correlate(of, squares.window(i, 1, of.taps), weight, voxel, extent.i - i);
        total = total + hn::IfThenElseZero(inside, weight * correlation);
        total_weight = total_weight + hn::IfThenElseZero(inside, weight);
      }
      sums[2 * plane] -= hn::GetLane(hn::SumOfLanes(d, total));
      sums[2 * plane + 1] += hn::GetLane(hn::SumOfLanes(d, total_weight));
    }
  }
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {

HWY_EXPORT(correlate_planes);

Tensor correlate_windows(Device& device, const LocalCorrelation& problem) {
  const Shape& shape = problem.shape;
  const Index margins = std::ssize(problem.taps) - 1;
  const Index plane_step = staggered((shape.extent.j + margins) * shape.extent.i + kLineFloats);
  const Index row_step = staggered(shape.extent.i + margins + kLineFloats);
  PartialSums partial(shape.batch, shape.extent.k, 2);
  const Workers workers(device, Index{shape.batch} * shape.extent.k, 1,
                        6 * (plane_step + row_step));
  workers.run([&](Index begin, Index end, float* scratch) {
    HWY_DYNAMIC_DISPATCH(correlate_planes)
    (problem, begin, end, scratch, plane_step, row_step, partial.data());
  });
  Tensor sums = Tensor::uninitialised(device, Shape::per_sample(shape.batch, 2), DType::float64);
  partial.finish(sums.data<double>());
  return sums;
}

}  // namespace voxwarp::cpu
#endif
