// A vector of voxels meets only a few classes, so it is worked through once for each of those.
#include <vector>

#include "core/cpu/kernels/field_lookup.h"
#include "core/cpu/kernels/tuned.h"
#include "core/cpu/simd_targets.h"
#include "core/ops/losses/label_maps_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/kernels/label_maps.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/kernels/cells_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

using kernels::AgreementTerms;
using kernels::ClassBins;
using kernels::OverlapTerms;
constexpr Floats d;

/// The classes of a vector of fixed voxels, and of the moving ones around where they look.
struct Classes {
  HWY_INLINE Classes(const kernels::WarpedLabels& labels, const Cells& cells,
                     const CornerValues& moving, int at) {
    const auto inside = hn::FirstN(d, HWY_MIN(cells.count() - at, kLanes<Floats>));
    const V last = hn::Set(d, static_cast<float>(labels.classes));
    const auto class_of = [&](V index) HWY_ATTR {
      return hn::IfThenElseZero(hn::And(inside, hn::And(index >= hn::Set(d, 1.0F), index <= last)),
                                hn::Floor(index));
    };
    truth = class_of(hn::LoadU(d, labels.fixed + cells.first() + at));
    moving.load(at, corners);
    VOXWARP_UNROLLED
    for (V& corner : corners) corner = class_of(corner);
  }

  /// Calls body(class, a vector of it) for each class that occurs, in descending order.
  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    for (V done = hn::Set(d, 1e9F);;) {
      V next = hn::IfThenElseZero(truth < done, truth);
      VOXWARP_UNROLLED
      for (const V& corner : corners)
        next = hn::Max(next, hn::IfThenElseZero(corner < done, corner));
      if (hn::AllTrue(d, next == hn::Zero(d))) return;
      done = hn::MaxOfLanes(d, next);
      body(static_cast<int>(hn::GetLane(done)), done);
    }
  }

  V truth;
  V corners[8];
};

/// The functors' terms for one class, from the truth `t` and the warped share `p`.
HWY_INLINE void terms_of(OverlapTerms own, const Cells&, int, V t, V p, V* terms) {
  terms[0] = t * p;
  terms[1] = t + (own.squared ? p * p : p);
}

HWY_INLINE void terms_of(AgreementTerms, const Cells& cells, int at, V t, V p, V* terms) {
  terms_of(OverlapTerms(), cells, at, t, p, terms);
  const V in_p = hn::IfThenElseZero(p >= hn::Set(d, 0.5F), hn::Set(d, 1.0F));
  V position[3];
  cells.coordinates(at, position);
  terms[AgreementTerms::cut_both] = t * in_p;
  terms[AgreementTerms::cut_truth] = t;
  terms[AgreementTerms::cut_prediction] = in_p;
  VOXWARP_UNROLLED
  for (int axis = 0; axis < 3; ++axis) {
    terms[AgreementTerms::cut_truth + 1 + axis] = t * position[axis];
    terms[AgreementTerms::cut_prediction + 1 + axis] = in_p * position[axis];
  }
}

/// The warped share of the class `labels`.
HWY_INLINE V share_of(V labels, const Classes& classes, const Cells& cells, int at) {
  V share = hn::Zero(d);
  VOXWARP_UNROLLED
  for (int corner = 0; corner < 8; ++corner)
    share = share + hn::IfThenElseZero(classes.corners[corner] == labels, cells.weight(at, corner));
  return share;
}

/// Float sums for each class, term and lane, which move to the fixed-point bins while still short.
template <int kTerms>
class LaneSums {
 public:
  explicit LaneSums(const ClassBins& bins) : bins_(bins), slot_of_(bins.classes + 1, -1) {}

  HWY_INLINE void add(int label, const V (&terms)[kTerms]) {
    if (slot_of_[label] < 0) {
      slot_of_[label] = static_cast<int>(labels_.size());
      labels_.push_back(label);
      sums_.resize(sums_.size() + kSlot);
    }
    float* sum = sums_.data() + slot_of_[label] * kSlot;
    VOXWARP_UNROLLED
    for (int t = 0; t < kTerms; ++t, sum += kLanes<Floats>)
      hn::StoreU(hn::LoadU(d, sum) + terms[t], d, sum);
  }

  /// Any site of the sample will do.
  HWY_NOINLINE void flush(const Site& at) {
    const float* sum = sums_.data();
    for (const int label : labels_) {
      float amounts[kTerms];
      for (int t = 0; t < kTerms; ++t, sum += kLanes<Floats>) {
        amounts[t] = hn::GetLane(hn::SumOfLanes(d, hn::LoadU(d, sum)));
      }
      bins_.add(at, label, amounts);
      slot_of_[label] = -1;
    }
    labels_.clear();
    sums_.clear();
  }

 private:
  static constexpr int kSlot = kTerms * kLanes<Floats>;

  ClassBins bins_;
  /// For each class its place in `labels_` and `sums_`, or -1 if none has come since the flush.
  std::vector<int> slot_of_;
  std::vector<int> labels_;
  std::vector<float> sums_;
};

template <class Terms>
HWY_INLINE void tally(const FieldLookup& lookup, const kernels::TallyWarpedLabels<Terms>& kernel,
                      Index begin, Index end) {
  constexpr int kBlocksPerFlush = 16;
  Cells cells(lookup);
  CornerValues moving;
  LaneSums<Terms::kCount> sums(kernel.bins);
  for (Index plane = begin; plane < end; ++plane) {
    const Site site = Site::of({1, lookup.grid, 1}, plane * lookup.grid.stride(2));
    int blocks = 0;
    cells.for_each_block<false>(plane, [&]() HWY_ATTR {
      moving.gather(cells, kernel.labels.moving + cells.sample() * lookup.volume.voxels());
      for (int at = 0; at < cells.count(); at += kLanes<Floats>) {
        const Classes classes(kernel.labels, cells, moving, at);
        classes.for_each([&](int label, V labels) HWY_ATTR {
          const V share = share_of(labels, classes, cells, at);
          V terms[Terms::kCount];
          terms_of(kernel.terms, cells, at,
                   hn::IfThenElseZero(classes.truth == labels, hn::Set(d, 1.0F)), share, terms);
          sums.add(label, terms);
        });
      }
      if (++blocks % kBlocksPerFlush == 0) sums.flush(site);
    });
    sums.flush(site);
  }
}

}  // namespace

void tally_overlap(const FieldLookup& lookup,
                   const kernels::TallyWarpedLabels<OverlapTerms>& kernel, Index begin, Index end) {
  tally(lookup, kernel, begin, end);
}

void tally_agreement(const FieldLookup& lookup,
                     const kernels::TallyWarpedLabels<AgreementTerms>& kernel, Index begin,
                     Index end) {
  tally(lookup, kernel, begin, end);
}

void differentiate_overlap(const FieldLookup& lookup, const kernels::WarpedOverlapGradient& kernel,
                           Index begin, Index end) {
  Cells cells(lookup);
  CornerValues moving;
  for (Index plane = begin; plane < end; ++plane) {
    cells.for_each_block<true>(plane, [&]() HWY_ATTR {
      const Index n = cells.sample();
      moving.gather(cells, kernel.labels.moving + n * lookup.volume.voxels());
      for (int at = 0; at < cells.count(); at += kLanes<Floats>) {
        const Classes classes(kernel.labels, cells, moving, at);
        V values[8];
        VOXWARP_UNROLLED
        for (V& value : values) value = hn::Zero(d);
        classes.for_each([&](int label, V labels) HWY_ATTR {
          // By the class's sums of t p and of t + p. A share changes them by t, and by 1 or 2 p.
          const float* by = kernel.derivatives + 2 * (n * kernel.labels.classes + label - 1);
          const V slope = kernel.squared ? hn::Set(d, 2.0F) * share_of(labels, classes, cells, at)
                                         : hn::Set(d, 1.0F);
          const V derivative = hn::Set(d, kernel.upstream[n]) *
                               (hn::IfThenElseZero(classes.truth == labels, hn::Set(d, by[0])) +
                                slope * hn::Set(d, by[1]));
          VOXWARP_UNROLLED
          for (int corner = 0; corner < 8; ++corner) {
            values[corner] =
                hn::IfThenElse(classes.corners[corner] == labels, derivative, values[corner]);
          }
        });
        cells.differentiate(at, values, kernel.field_gradient);
      }
    });
  }
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {
namespace {

template <class Kernel>
bool run_planes(const Shape& domain, const Kernel& kernel,
                void (*planes)(const FieldLookup&, const Kernel&, Index, Index)) {
  const FieldLookup lookup{kernel.labels.field, domain.extent, kernel.labels.moving_extent,
                           Outside::zero};
  return lookup.for_planes(domain.batch,
                           [&](Index begin, Index end) { planes(lookup, kernel, begin, end); });
}

}  // namespace

HWY_EXPORT(tally_overlap);
HWY_EXPORT(tally_agreement);
HWY_EXPORT(differentiate_overlap);

template <>
bool launch_tuned(const Shape& domain,
                  const kernels::TallyWarpedLabels<kernels::OverlapTerms>& kernel) {
  return run_planes(domain, kernel, HWY_DYNAMIC_DISPATCH(tally_overlap));
}

template <>
bool launch_tuned(const Shape& domain,
                  const kernels::TallyWarpedLabels<kernels::AgreementTerms>& kernel) {
  return run_planes(domain, kernel, HWY_DYNAMIC_DISPATCH(tally_agreement));
}

template <>
bool launch_tuned(const Shape& domain, const kernels::WarpedOverlapGradient& kernel) {
  return run_planes(domain, kernel, HWY_DYNAMIC_DISPATCH(differentiate_overlap));
}

}  // namespace voxwarp::cpu
#endif
