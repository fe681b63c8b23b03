// Most of a step's kernels work on one number for each sample or channel. A run of them waits in
// the Accelerator until something else needs the stream, and then takes one launch.
#pragma once

#include "core/gpu/accelerator.h"
#include "core/gpu/block.h"
#include "core/gpu/fold_kernel.h"
#include "core/gpu/kernels/moments_kernel.h"
#include "core/ops/activation_kernel.h"
#include "core/ops/arithmetic_kernel.h"
#include "core/ops/losses/correlation_kernel.h"
#include "core/ops/losses/label_maps_kernel.h"
#include "core/ops/losses/mutual_information_kernel.h"
#include "core/ops/losses/overlap_kernel.h"
#include "core/ops/normalization_kernel.h"
#include "core/ops/warp_kernel.h"
#include "core/optim/optimizer_kernel.h"

namespace voxwarp::gpu {

/// Of eight bytes each.
struct ZeroWords {
  std::byte* first;
  Index bytes;

  VOXWARP_HD void operator()(Index word) const {
    for (Index at = 8 * word; at < lesser(8 * word + 8, bytes); ++at) first[at] = std::byte{0};
  }
};

template <class... Kernels>
struct KernelList {
  /// -1 for one that is not listed.
  template <class Kernel>
  static constexpr int kind_of() {
    int kind = 0;
    return ((++kind, std::is_same_v<Kernel, Kernels>) || ...) ? kind - 1 : -1;
  }

  VOXWARP_HD static void run(const SmallKernels::Entry& entry, Index element) {
    int kind = 0;
    ((entry.kind == kind++ ? run_as<Kernels>(entry, element) : void()), ...);
  }

 private:
  template <class Kernel>
  VOXWARP_HD static void run_as(const SmallKernels::Entry& entry, Index element) {
    static_assert(sizeof(Kernel) <= sizeof entry.functor);
    const Kernel& kernel = *reinterpret_cast<const Kernel*>(entry.functor);
    if constexpr (kIsElementwise<Kernel>) {
      kernel(element);
    } else {
      kernel(Site::of(entry.domain, element));
    }
  }
};

using MayBeSmall = KernelList<
    ZeroWords, FoldLanes<float>, FoldLanes<double>, kernels::Combine<float>, kernels::Scale<float>,
    kernels::ScaleSamples, kernels::Multiply, kernels::Fill, kernels::SumOverSamples,
    kernels::PoolSamples, kernels::MomentsFromSums, kernels::MomentsFromRunning,
    kernels::StoreTermMeans, kernels::CountBatch, kernels::UpdateRunningStatistics,
    kernels::SumsAboutZero<float>, kernels::SumsAboutZero<Float16>,
    kernels::SumsAboutZero<BFloat16>, kernels::FixedPointScales, kernels::StoreAffineGradient,
    kernels::FinishMean, kernels::AddToTotals, kernels::FinishGncc, kernels::SumMargins,
    kernels::ScoreOverlap, kernels::FinishAgreement, kernels::SeedGradient, kernels::AnnounceStep,
    kernels::DecideStep, kernels::AdamCorrection, kernels::AdamUpdate>;

struct RunSmallKernels {
  struct Shared {};

  SmallKernels list;

  template <class Block>
  VOXWARP_HD void operator()(Block& block, Shared&) const {
    for (Index n = 0; n < list.count; ++n) {
      const SmallKernels::Entry& entry = list.entries[n];
      block.phase([&](int thread) {
        for (Index element = thread; element < entry.domain.elements(); element += kBlockThreads) {
          MayBeSmall::run(entry, element);
        }
      });
    }
  }
  static Index bytes_moved() { return 0; }
};

/// Whether it has put the kernel off. core/gpu/launcher.h declares it.
template <class Kernel>
bool queue_if_small(Device& device, const Shape& domain, const Kernel& kernel) {
  if constexpr (constexpr int kKind = MayBeSmall::kind_of<Kernel>(); kKind >= 0) {
    if (device.runs(Tuned::small_kernels) && domain.elements() <= SmallKernels::kMostElements) {
      const WithoutPadding<Kernel> own(kernel);
      Accelerator::of(device).queue_small(kKind, domain, own.bytes());
      return true;
    }
  }
  return false;
}

}  // namespace voxwarp::gpu

namespace voxwarp {
VOXWARP_KERNEL(gpu::ZeroWords);
VOXWARP_BLOCK_KERNEL(gpu::RunSmallKernels);
}  // namespace voxwarp
