#include "core/cpu/simd_targets.h"
#include "core/cpu/workers.h"
#include "core/ops/pooling_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/kernels/pooling.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

/// Calls visit(d, element of the output, elements of its corners in the input) for each vector of
/// channels in the output rows [begin, end). Past the end of an odd axis a corner repeats an
/// earlier one. Corners are in the functor's order, k fastest, so the same one wins a tie.
template <class Visit>
HWY_INLINE void for_each_window(const Shape input, Index begin, Index end, const Visit& visit) {
  const Shape output = input.with_extent(input.extent.halved());
  const Index channels = input.channels;
  with_widest_vectors(channels, [&]<class D>(D d) HWY_ATTR {
    for (Index row = begin; row < end; ++row) {
      const Site at = Site::of(output, row * output.extent.i * channels);
      const Index first = input.offset(at.n, 0, 2 * at.j, 2 * at.k);
      const Index step_j = 2 * at.j + 1 < input.extent.j ? input.extent.i * channels : 0;
      const Index step_k = 2 * at.k + 1 < input.extent.k ? input.extent.stride(2) * channels : 0;
      for (Index i = 0; i < output.extent.i; ++i) {
        const Index step_i = 2 * i + 1 < input.extent.i ? channels : 0;
        for (Index c = 0; c < channels; c += kLanes<D>) {
          Index corners[8];
          VOXWARP_UNROLLED
          for (int corner = 0; corner < 8; ++corner) {
            corners[corner] = first + 2 * i * channels + c + (corner >> 2) * step_i +
                              (corner >> 1 & 1) * step_j + (corner & 1) * step_k;
          }
          visit(d, at.element + i * channels + c, corners);
        }
      }
    }
  });
}

}  // namespace

void pool_rows(const kernels::MaxPool<float>& kernel, Index begin, Index end) {
  for_each_window(kernel.input, begin, end,
                  [kernel]<class D>(D d, Index element, const Index* corners) HWY_ATTR {
                    auto best = hn::LoadU(d, kernel.x + corners[0]);
                    auto winner = hn::Zero(d);
                    VOXWARP_UNROLLED
                    for (int corner = 1; corner < 8; ++corner) {
                      const auto value = hn::LoadU(d, kernel.x + corners[corner]);
                      winner = hn::IfThenElse(value > best, hn::Set(d, static_cast<float>(corner)),
                                              winner);
                      best = hn::IfThenElse(value > best, value, best);
                    }
                    hn::StoreU(best, d, kernel.out + element);
                    const hn::Rebind<std::uint8_t, D> bytes;
                    hn::StoreU(hn::DemoteTo(bytes, hn::ConvertTo(hn::RebindToSigned<D>(), winner)),
                               bytes, kernel.winner + element);
                  });
}

void unpool_rows(const Shape& input, const kernels::MaxPoolGradient<float>& kernel, Index begin,
                 Index end) {
  for_each_window(
      input, begin, end, [kernel]<class D>(D d, Index element, const Index* corners) HWY_ATTR {
        const auto offered = hn::LoadU(d, kernel.out_gradient + element);
        const auto stored = hn::LoadU(hn::Rebind<std::uint8_t, D>(), kernel.winner + element);
        const auto winner = hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), stored));
        // Downwards, so that a repeated corner ends with the value of the real one.
        VOXWARP_UNROLLED
        for (int corner = 7; corner >= 0; --corner) {
          hn::StoreU(hn::IfThenElseZero(winner == hn::Set(d, static_cast<float>(corner)), offered),
                     d, kernel.gradient + corners[corner]);
        }
      });
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {
namespace {

template <class Body>
bool for_rows(const Shape& output, const Body& body) {
  if (output.channels % 4 != 0) return false;
  const Index row = Index{output.extent.i} * output.channels;
  parallel_for(output.elements() / row, kFloatsPerThread / (8 * row), body);
  return true;
}

}  // namespace

HWY_EXPORT(pool_rows);
HWY_EXPORT(unpool_rows);

template <>
bool launch_tuned(const Shape& domain, const kernels::MaxPool<float>& kernel) {
  return for_rows(domain, [&](Index begin, Index end) {
    HWY_DYNAMIC_DISPATCH(pool_rows)(kernel, begin, end);
  });
}

template <>
bool launch_tuned(const Shape& domain, const kernels::MaxPoolGradient<float>& kernel) {
  return for_rows(kernel.output, [&](Index begin, Index end) {
    HWY_DYNAMIC_DISPATCH(unpool_rows)(domain, kernel, begin, end);
  });
}

}  // namespace voxwarp::cpu
#endif
