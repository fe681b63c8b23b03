#include <vector>

#include "core/cpu/kernels/tuned.h"
#include "core/cpu/matrix_product.h"
#include "core/cpu/simd_targets.h"
#include "core/cpu/workers.h"
#include "core/ops/activation_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/kernels/softmax.cpp"
#include <hwy/foreach_target.h>

// Highway's own headers have to follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {

/// Transposes blocks of voxels, so that each class is a row of whole vectors.
void softmax_voxels(const kernels::ForegroundSoftmax& kernel, Index begin, Index end) {
  constexpr int kBlock = 256;
  const Floats d;
  const Index classes = kernel.classes;
  std::vector<float> rows(classes * kBlock);
  for (Index first = begin; first < end; first += kBlock) {
    const Index count = HWY_MIN(kBlock, end - first);
    transpose_matrix(
        {classes, count, kernel.logits + first * classes, classes, rows.data(), kBlock});
    for (float* at = rows.data(); at < rows.data() + count; at += kLanes<Floats>) {
      // The background's logit is zero.
      auto largest = hn::Zero(d);
      for (Index c = 0; c < classes; ++c) largest = hn::Max(largest, hn::LoadU(d, at + c * kBlock));
      auto total = hn::Exp(d, hn::Neg(largest));
      for (Index c = 0; c < classes; ++c) {
        const auto excess = hn::LoadU(d, at + c * kBlock) - largest;
        // Exp turns NaN into zero.
        const auto share = hn::IfThenElse(hn::IsNaN(excess), excess, hn::Exp(d, excess));
        hn::StoreU(share, d, at + c * kBlock);
        total = total + share;
      }
      for (Index c = 0; c < classes; ++c) {
        hn::StoreU(hn::LoadU(d, at + c * kBlock) / total, d, at + c * kBlock);
      }
    }
    transpose_matrix({count, classes, rows.data(), kBlock, kernel.out + first * classes, classes});
  }
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {

HWY_EXPORT(softmax_voxels);

template <>
bool launch_tuned(const Shape& domain, const kernels::ForegroundSoftmax& kernel) {
  parallel_for(domain.elements(), kFloatsPerThread / kernel.classes, [&](Index begin, Index end) {
    HWY_DYNAMIC_DISPATCH(softmax_voxels)(kernel, begin, end);
  });
  return true;
}

}  // namespace voxwarp::cpu
#endif
