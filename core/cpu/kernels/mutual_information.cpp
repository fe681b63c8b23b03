// With few bins, a block of voxels' shares make a small dense matrix, and both the joint histogram
// and its gradient are matrix products.
#include <algorithm>

#include "core/cpu/matrix_product.h"
#include "core/cpu/simd_targets.h"
#include "core/cpu/threads.h"
#include "core/ops/losses/mutual_information_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/kernels/mutual_information.cpp"
#include <hwy/foreach_target.h>

// Highway's own headers have to follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

using kernels::Binning;
using V = hn::Vec<Floats>;
constexpr Floats d;
constexpr int kBlock = 48;
constexpr int kMostBins = 64;

/// Binning::share for a block of voxels, times their `weights` unless that is null.
struct Shares {
  HWY_NOINLINE Shares(const Binning& binning, const float* values, const float* weights,
                      int count) {
    const V sharpness = hn::Set(d, 0.5F / squared(binning.sigma));
    const int reach = binning.taps / 2;
    for (int at = 0; at < count; at += kLanes<Floats>) {
      const V unclamped =
          (hn::LoadU(d, values + at) - hn::Set(d, binning.low)) * hn::Set(d, binning.bins_per_unit);
      const V position = hn::Min(hn::Max(unclamped, hn::Zero(d)), hn::Set(d, binning.last()));
      const V nearest = hn::Floor(position + hn::Set(d, 0.5F));
      const V lowest =
          hn::Min(hn::Max(nearest - hn::Set(d, static_cast<float>(reach)), hn::Zero(d)),
                  hn::Set(d, static_cast<float>(binning.bins - binning.taps)));
      const V least = (position - nearest) * (position - nearest);
      V total = hn::Zero(d);
      for (int tap = 0; tap < binning.taps; ++tap) {
        const V distance = position - (lowest + hn::Set(d, static_cast<float>(tap)));
        const V share = hn::Exp(d, sharpness * hn::NegMulAdd(distance, distance, least));
        hn::Store(share, d, of[tap] + at);
        total = total + share;
      }
      const V factor = (weights != nullptr ? hn::LoadU(d, weights + at) : hn::Set(d, 1.0F)) / total;
      for (int tap = 0; tap < binning.taps; ++tap)
        hn::Store(hn::Load(d, of[tap] + at) * factor, d, of[tap] + at);
      const hn::RebindToSigned<Floats> integers;
      hn::Store(hn::ConvertTo(integers, lowest), integers, first + at);
    }
  }

  /// As a matrix of voxels by bins.
  HWY_INLINE void spread(const Binning& binning, int count, Index pitch, float* matrix) const {
    std::fill_n(matrix, count * pitch, 0.0F);
    for (int tap = 0; tap < binning.taps; ++tap) {
      for (int at = 0; at < count; ++at) matrix[at * pitch + first[at] + tap] = of[tap][at];
    }
  }

  /// Voxel v has the share of[tap][v] of the bin first[v] + tap.
  HWY_ALIGN float of[Binning::kMostTaps][kBlock];
  HWY_ALIGN std::int32_t first[kBlock];
};

const float* weights_from(const kernels::BinnedImages& images, Index voxel) {
  return images.weights.mask != nullptr ? images.weights.mask + voxel : nullptr;
}

/// histogram += transposed(the truth's shares) x (the prediction's shares)
void fill_histogram(const kernels::BinnedImages& images, Index begin, Index end, float* histogram) {
  const Binning& binning = images.binning;
  const Index pitch = round_up(binning.bins, kLineFloats);
  HWY_ALIGN float truth[kBlock * kMostBins];
  HWY_ALIGN float prediction[kBlock * kMostBins];
  for (Index voxel = begin; voxel < end; voxel += kBlock) {
    const auto count = static_cast<int>(HWY_MIN(kBlock, end - voxel));
    Shares(binning, images.truth + voxel, weights_from(images, voxel), count)
        .spread(binning, count, pitch, truth);
    Shares(binning, images.prediction + voxel, nullptr, count)
        .spread(binning, count, pitch, prediction);
    cpu::multiply({binning.bins, count, binning.bins},
                  Matrices<const float>{truth, pitch}.transposed(), {prediction, pitch},
                  {histogram, binning.bins}, Update::add);
  }
}

/// The truth's shares times the counts' gradient give the loss's derivative by each of the
/// prediction's shares. A share s of bin b changes with the position by s (b - mean b) / sigma^2.
void differentiate_block(const kernels::MutualInformationGradient& kernel, Index n, Index voxel,
                         int count) {
  const kernels::BinnedImages& images = kernel.images;
  const Binning& binning = images.binning;
  const Index pitch = round_up(binning.bins, kLineFloats);
  HWY_ALIGN float truth[kBlock * kMostBins];
  HWY_ALIGN float by_bin[kBlock * kMostBins];
  Shares(binning, images.truth + voxel, weights_from(images, voxel), count)
      .spread(binning, count, pitch, truth);
  cpu::multiply({count, binning.bins, binning.bins}, {truth, pitch},
                {kernel.count_gradient + n * binning.bins * binning.bins, binning.bins},
                {by_bin, pitch}, Update::overwrite);

  const Shares shares(binning, images.prediction + voxel, nullptr, count);
  HWY_ALIGN float by_tap[Binning::kMostTaps][kBlock];
  for (int tap = 0; tap < binning.taps; ++tap) {
    for (int at = 0; at < count; ++at)
      by_tap[tap][at] = by_bin[at * pitch + shares.first[at] + tap];
  }
  const V factor = hn::Set(d, kernel.upstream[n] * binning.bins_per_unit / squared(binning.sigma));
  for (int at = 0; at < count; at += kLanes<Floats>) {
    V mean_tap = hn::Zero(d);
    for (int tap = 0; tap < binning.taps; ++tap) {
      mean_tap = hn::MulAdd(hn::Load(d, shares.of[tap] + at), hn::Set(d, static_cast<float>(tap)),
                            mean_tap);
    }
    V sum = hn::Zero(d);
    for (int tap = 0; tap < binning.taps; ++tap) {
      sum = hn::MulAdd(hn::Load(d, by_tap[tap] + at) * hn::Load(d, shares.of[tap] + at),
                       hn::Set(d, static_cast<float>(tap)) - mean_tap, sum);
    }
    const V position = (hn::LoadU(d, images.prediction + voxel + at) - hn::Set(d, binning.low)) *
                       hn::Set(d, binning.bins_per_unit);
    const auto unclamped = hn::And(position >= hn::Zero(d), position <= hn::Set(d, binning.last()));
    store_first(d, factor * hn::IfThenElseZero(unclamped, sum), count - at,
                kernel.gradient + voxel + at);
  }
}

}  // namespace

bool fill_histograms(const Shape& domain, const kernels::FillHistograms& kernel) {
  const int bins = kernel.images.binning.bins;
  if (bins > kMostBins) return false;
  parallel_for(domain.elements(), 1, [&](Index begin, Index end) HWY_ATTR {
    for (Index worker = begin; worker < end; ++worker) {
      const Index n = worker / domain.extent.i;
      const Index first = n * kernel.voxels + worker % domain.extent.i * kernel.voxels_per_worker;
      fill_histogram(kernel.images, first,
                     HWY_MIN(first + kernel.voxels_per_worker, (n + 1) * kernel.voxels),
                     kernel.histograms + worker * bins * bins);
    }
  });
  return true;
}

bool differentiate_information(const Shape& domain,
                               const kernels::MutualInformationGradient& kernel) {
  if (kernel.images.binning.bins > kMostBins) return false;
  const Index voxels = domain.extent.voxels();
  const Index blocks = pieces(voxels, kBlock);
  constexpr int kBlocksPerThread = 16;
  parallel_for(domain.batch * blocks, kBlocksPerThread, [&](Index begin, Index end) HWY_ATTR {
    for (Index block = begin; block < end; ++block) {
      const Index first = block % blocks * kBlock;
      differentiate_block(kernel, block / blocks, block / blocks * voxels + first,
                          static_cast<int>(HWY_MIN(kBlock, voxels - first)));
    }
  });
  return true;
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {

HWY_EXPORT(fill_histograms);
HWY_EXPORT(differentiate_information);

template <>
bool launch_tuned(const Shape& domain, const kernels::FillHistograms& kernel) {
  return HWY_DYNAMIC_DISPATCH(fill_histograms)(domain, kernel);
}

template <>
bool launch_tuned(const Shape& domain, const kernels::MutualInformationGradient& kernel) {
  return HWY_DYNAMIC_DISPATCH(differentiate_information)(domain, kernel);
}

}  // namespace voxwarp::cpu
#endif
