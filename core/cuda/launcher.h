// gpu::launch and gpu::reduce, in terms of run_threads: the one piece that only a GPU can test.
#pragma once

#define VOXWARP_INSTANTIATE_KERNELS
#include "core/cuda/launch_target.h"
#include "core/cuda/packs.h"
#include "core/cuda/reduction.h"
#include "core/cuda/site_finder.h"
#include "core/kernel.h"

namespace voxwarp::gpu {

/// Queues `body(thread)` for every thread below `count`.
template <class Body>
cudaError_t run_threads(cudaStream_t stream, Index count, const Body& body);

VOXWARP_HD inline Site in_pack(Site first, Index element, int place) {
  first.element = element;
  first.c += place;
  return first;
}

/// Each thread takes Width neighbouring elements.
template <class Kernel, int Width>
struct AtElements {
  Kernel kernel;
  SiteFinder site_of;

  VOXWARP_HD void operator()(Index thread) const {
    const Site first = site_of(thread * Width);
    visit_pack<Width>(kernel, thread * Width, [&](const Kernel& own, Index element, int place) {
      if constexpr (kIsElementwise<Kernel>) {
        own(element);
      } else {
        own(in_pack(first, element, place));
      }
    });
  }
};

/// The first launch of a reduction. Each thread takes Width channels of one lane.
template <class Kernel, int Width>
struct SumLanes {
  Kernel kernel;
  SiteFinder domain;
  /// Its i is the lane.
  SiteFinder lane_of;
  Index voxels;
  Divisor lanes;
  double* partial;

  VOXWARP_HD void operator()(Index thread) const {
    constexpr int kTerms = SumsOf<Kernel>::kCount;
    const Site lane = lane_of(thread * Width);
    const auto count = static_cast<int>(lanes.divide(voxels - lane.i + lanes.value() - 1));
    Sums<Width * kTerms> total{};
    for (int step = 0; step < count; ++step) {
      const Site first = domain.at(lane.n, lane.i + step * lanes.value(), lane.c);
      visit_pack<Width>(kernel, first.element, [&](const Kernel& own, Index element, int place) {
        const auto sums = own(in_pack(first, element, place));
        for (int t = 0; t < kTerms; ++t) total.term[place * kTerms + t] += sums.term[t];
      });
    }
    for (int t = 0; t < Width * kTerms; ++t) partial[lane.element * kTerms + t] = total.term[t];
  }
};

/// Runs Body<Kernel, Width>{kernel, rest...} on `elements`, in packs if the kernel allows it.
template <template <class, int> class Body, class Kernel, class... Rest>
void run_widest(Device& device, const Shape& domain, Index elements, const Kernel& kernel,
                const Rest&... rest) {
  if constexpr (ListsStreams<Kernel>) {
    if (can_pack(kernel, domain)) {
      return check_launch(run_threads(stream_of(device), elements / kPackWidth,
                                      Body<Kernel, kPackWidth>{kernel, rest...}));
    }
  }
  check_launch(run_threads(stream_of(device), elements, Body<Kernel, 1>{kernel, rest...}));
}

template <class Kernel>
void launch(Device& device, const Shape& domain, const Kernel& kernel) {
  if (domain.elements() == 0) return;
  run_widest<AtElements>(device, domain, domain.elements(), kernel, SiteFinder(domain));
}

template <class Kernel>
void reduce(Device& device, const Shape& domain, const Kernel& kernel, double* sums) {
  if (domain.elements() == 0) return;
  const Shape lanes = lanes_for(domain);
  const auto sum_into = [&](double* target) {
    run_widest<SumLanes>(device, domain, lanes.elements(), kernel, SiteFinder(domain),
                         SiteFinder(lanes), domain.extent.voxels(), Divisor(lanes.extent.i),
                         target);
  };
  if (lanes.extent.i == 1) return sum_into(sums);
  const Tensor partial = Tensor::uninitialised(
      device, lanes.with_channels(domain.channels * SumsOf<Kernel>::kCount), DType::float64);
  sum_into(partial.data<double>());
  fold_lanes(partial, sums);
}

}  // namespace voxwarp::gpu
